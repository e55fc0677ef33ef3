"""Random programs of branches, loops and tensor arrays, and what Paddle 2's rules of scope make them compute."""

import numpy as np
from graphs import Net, compare, constant, nest

from paddleio._dtypes import VarType
from paddleio._ir.graph import Var

FUNCTIONS = {
    "assign": lambda x: x.copy(),
    "cast": lambda x: x,
    "increment": lambda x: x + 1,
    "slice": lambda array: array[:1],
    "tanh": np.tanh,
    "logical_not": np.logical_not,
    "elementwise_add": np.add,
    "elementwise_sub": np.subtract,
    "elementwise_max": np.maximum,
    "elementwise_min": np.minimum,
    "less_than": np.less,
    "lod_array_length": lambda array: np.array([len(array)]),
    "read_from_array": lambda array, index: array[index.item()],
    "tensor_array_to_tensor": np.concatenate,
    "select_input": lambda no, yes, mask: (yes if mask.item() else no).copy(),
}


def interpret(block, scope):
    """As Paddle 2 runs a program: operators assign variables, and an array changes in place."""
    scope.update((name, []) for name, var in block.vars.items() if var.kind is VarType.DENSE_TENSOR_ARRAY)
    for op in block.ops:
        if op.type == "while":
            while scope[op.inputs["Condition"][0]]:
                interpret(op.blocks[0], scope)
        elif op.type == "conditional_block":
            if scope[op.inputs["Cond"][0]]:
                interpret(op.blocks[0], scope)
        elif op.type == "write_to_array":
            x, index = (scope[name] for name in op.reads())
            scope[op.writes()[0]][index.item() : index.item() + 1] = [x]
        elif op.type == "fill_constant":
            scope[op.writes()[0]] = np.full(1, op.attrs["value"], VarType(op.attrs["dtype"]).dtype)
        elif op.type not in ("feed", "fetch"):
            scope[op.writes()[0]] = FUNCTIONS[op.type](*(scope.get(name, np.zeros(1)) for name in op.reads()))


def runs_of(graph, x, count=2):
    """Each starts with the weights that the one before left."""
    weights = {name: entry.array for name, entry in graph.weights.items()}
    for _ in range(count):
        scope = {**weights, graph.inputs[0]: x}
        interpret(graph.main, scope)
        weights = {name: scope[name] for name in weights}
        yield [scope[name].tolist() for name in graph.outputs]


class RandomProgram(Net):
    """A few tensors and arrays, which statements assign at any depth. With `state`, the input and a weight too."""

    def __init__(self, seed, state=True):
        super().__init__(seed)
        x, self.zero = self.input(1), self.weight(values=np.zeros(1, "i8"))
        given = [name if state else self.op("assign", X=name) for name in (x, self.weight(1))]
        self.tensors = [*given, self.op("tanh", X=x), self.op("assign", X=x)]
        self.graph.main.vars["feed"] = Var("feed", kind=VarType.FEED_MINIBATCH, persistable=True)
        self.arrays = [self._declare(kind=VarType.DENSE_TENSOR_ARRAY) for _ in range(2)]
        for array in self.arrays:
            self.op("write_to_array", array, X=x, I=self.zero)
        self.statements(2, 5)
        joined = [self.op("tensor_array_to_tensor", X=array) for array in self.arrays]
        self.fetch(*(str(name) for name in self.rng.choice(self.tensors + joined, 3, replace=False)))

    def pick(self, names):
        return names[self.rng.integers(len(names))]

    def statements(self, depth, count=3):
        for _ in range(count):
            self.pick([self.compute, self.use_array, *([self.switch, self.cond, self.loop] if depth else [])])(
                depth - 1
            )

    def compute(self, _):
        a, b, out = (self.pick(self.tensors) for _ in range(3))
        op_type = self.pick(["assign", "tanh", "elementwise_sub"])
        self.op(op_type, out, X=a, **({"Y": b} if op_type == "elementwise_sub" else {}))

    def use_array(self, _):
        tensor, array, other = self.pick(self.tensors), self.pick(self.arrays), self.pick(self.arrays)
        self.pick(
            [
                lambda: self.op("write_to_array", array, X=tensor, I=self.op("lod_array_length", X=array)),
                lambda: self.op("write_to_array", array, X=tensor, I=self.zero),
                lambda: self.op("read_from_array", tensor, X=array, I=self.zero),
                lambda: self.op("assign", array, X=other),
                lambda: self.op("slice", array, Input=other, axes=[0], starts=[0], ends=[1]),
            ]
        )()

    def when(self, condition, depth, source=None):
        start = len(self.graph.main.ops)
        self.statements(depth)
        result = source and self.op("assign", self._declare(kind=self.graph.main.vars[source].kind), X=source)
        nest(self, start, "conditional_block", {"Cond": [condition]}, {}, is_scalar_condition=True)
        return result

    def switch(self, depth):
        self.when(compare(self, "less_than", self.pick(self.tensors), 0), depth)

    def cond(self, depth):
        flag, names = compare(self, "less_than", self.pick(self.tensors), 0), self.pick([self.tensors, self.arrays])
        yes = self.when(flag, depth, self.pick(names))
        no = self.when(self.op("logical_not", X=flag), depth, self.pick(names))
        mask = self.op("cast", X=flag, in_dtype=int(VarType.BOOL), out_dtype=int(VarType.INT32))
        self.op("select_input", self.pick(names), X=[no, yes], Mask=mask)

    def loop(self, depth):
        count, limit = self.op("assign", X=constant(self, 0)), self.rng.integers(3)
        going, start = compare(self, "less_than", count, limit), len(self.graph.main.ops)
        self.statements(depth)
        compare(self, "less_than", self.op("elementwise_add", count, X=count, Y=constant(self, 1)), limit, going)
        nest(self, start, "while", {"Condition": [going]}, {})
