"""Random programs mean the same as read, in the normal form, and flattened again."""

import numpy as np
import pytest
from graphs import Net, compare, constant, nest

import paddleio
from paddleio._dtypes import VarType
from paddleio._ir.graph import Block, Op, Var
from paddleio._ir.names import copy_of
from paddleio._ir.normal.flattening import flatten
from paddleio._ir.normal.structuring import structure
from paddleio._ir.normal.sweeping import drop_unused

FUNCTIONS = {
    "assign": lambda x: x.copy(),
    "cast": lambda x: x,
    "tanh": np.tanh,
    "logical_not": np.logical_not,
    "elementwise_add": np.add,
    "elementwise_sub": np.subtract,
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
            scope[op.writes()[0]] = np.zeros(1, VarType(op.attrs["dtype"]).dtype)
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
    """A few tensors and arrays, which statements assign at any depth. One tensor is the input, and one a weight."""

    def __init__(self, seed):
        super().__init__(seed)
        x, self.zero = self.input(1), self.weight(values=np.zeros(1, "i8"))
        self.tensors = [x, self.weight(1), self.op("tanh", X=x), self.op("assign", X=x)]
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


def structured(graph):
    structure(graph := copy_of(graph))
    drop_unused(graph)
    return graph


@pytest.mark.parametrize("seed", range(40))
def test_flattening_keeps_outputs_and_state(seed):
    net = RandomProgram(seed)
    graph = structured(net.graph)
    written = [name for block in graph.blocks() for name in block.arguments]
    written += [name for op in graph.main.walk() if op.type != "fetch" for name in op.writes()]
    assert len({*written, *graph.weights}) == len(written) + len(graph.weights)
    assert set(graph.main.captures()) <= {"feed", *graph.weights}
    for flat in (flatten(graph), flatten(structured(flatten(graph)))):
        assert (flat.inputs, flat.outputs) == (net.graph.inputs, net.graph.outputs)
        for x in np.array([[-0.7], [0.4]], "f4"):
            assert list(runs_of(flat, x)) == list(runs_of(net.graph, x))


@pytest.mark.parametrize("seed", range(8))
def test_the_predictor_agrees(seed, tmp_path):
    net = RandomProgram(seed)
    net.graph.main.vars["feed"] = Var("feed", kind=VarType.FEED_MINIBATCH, persistable=True)
    predictor = paddleio.Predictor(net.save(tmp_path), threads=1)
    for x in np.array([[-0.7], [0.4]], "f4"):
        for found, expected in zip(predictor.run(x), next(runs_of(net.graph, x)), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-5)


def test_two_blocks_and_their_selection_become_one_branch():
    net = RandomProgram(0)
    net.graph.main.ops[5:] = []
    net.cond(0)
    graph = structured(net.fetch(*net.tensors, *net.arrays))
    assert [op.type for op in graph.main.walk() if op.blocks or op.type == "undefined"] == ["if"]


def test_a_loop_fills_an_array_without_copying_it():
    net = Net()
    x, array = net.input(1), net._declare(kind=VarType.DENSE_TENSOR_ARRAY)
    going, start = compare(net, "less_than", x, 0), len(net.graph.main.ops)
    net.op("write_to_array", array, X=x, I=net.op("lod_array_length", X=array))
    nest(net, start, "conditional_block", {"Cond": [going]}, {}, is_scalar_condition=True)
    nest(net, start, "while", {"Condition": [going]}, {})
    flat = flatten(structured(net.fetch(net.op("tensor_array_to_tensor", X=array))))
    assert [var.kind for var in flat.variables().values()].count(VarType.DENSE_TENSOR_ARRAY) == 1


@pytest.mark.parametrize(
    "op",
    [
        Op("while", attrs={"sub_block": Block()}),
        Op("conditional_block", attrs={"sub_block": Block(), "is_scalar_condition": True}),
        Op("recurrent", {"inputs": ["v0"]}, attrs={"sub_block": Block(), "states": 3}),
        Op("select_input", {"Mask": ["v0"]}, {"Out": ["y"]}),
        Op("loop"),
    ],
    ids=lambda op: op.type,
)
def test_damaged_control_flow_is_reported(op, tmp_path):
    net = Net()
    x = net.input(1)
    net.graph.main.ops.append(op)
    net.fetch(x, net.weight(1))
    with pytest.raises(paddleio.FormatError, match=f"damaged: .*{op.type}"):
        paddleio.Predictor(net.save(tmp_path), optimize=False)
