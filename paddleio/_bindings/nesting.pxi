# The walks over nested containers that visit every tensor: settling a pickle's values, and giving them flat names.

cdef struct measure:
    int64_t values, characters  # that a value unfolds to, and in all their flat names


cdef inline bint is_scalar(value) noexcept:
    return type(value) is str or type(value) is int or type(value) is float


class NestingFault(Exception):
    """args: the key that two values have, or nothing if the containers are past the limits."""


@cython.final
cdef class Flattener:
    cdef readonly list names, tensors
    cdef readonly dict extras
    cdef readonly list extra_names  # with their repeats
    cdef object is_tensor, is_container, leaf
    cdef int64_t values_left

    def __init__(self, is_tensor, is_container, leaf, most_values):
        self.names, self.tensors, self.extras, self.extra_names = [], [], {}, []
        self.is_tensor, self.is_container, self.leaf, self.values_left = is_tensor, is_container, leaf, most_values

    cpdef visit(self, value, str name, int levels_left):
        """The containers of `value` with a `leaf` for each thing in them, if there is one. The root has no name."""
        self.values_left -= 1
        if levels_left < 0 or self.values_left < 0:
            raise NestingFault()
        cdef bint is_tensor = type(value) is NdArray or self.is_tensor(value)
        if not is_tensor and not is_scalar(value) and (type(value) is dict or self.is_container(value)):
            return self.visit_items(value, "" if name is None else name + ".", levels_left - 1)
        name = "0" if name is None else name
        if is_tensor:
            self.names.append(name)
            self.tensors.append(value)
        else:
            self.extra_names.append(name)
            self.extras[name] = value
        return None if self.leaf is None else self.leaf(name)

    cdef visit_items(self, container, str prefix, int levels_left):
        if isinstance(container, (list, tuple)):
            items = [self.visit(item, prefix + str(at), levels_left) for at, item in enumerate(container)]
            return items if isinstance(container, list) else tuple(items)
        cdef dict tree = {}
        for key, item in container.items():
            node = self.visit(item, prefix + f"{key}", levels_left)
            if self.leaf is not None:
                tree[key] = node
        return tree


cdef Py_ssize_t ascii_length(text) noexcept:
    """-1 for anything but an ASCII string."""
    cdef Py_ssize_t size
    if type(text) is not str:
        return -1
    if PyUnicode_AsUTF8AndSize(text, &size) == NULL:  # it has surrogates
        PyErr_Clear()
        return -1
    return size if size == len(<str>text) else -1


cdef class Settler:
    """Replaces stand-ins by values. A shared container is settled once, so a bomb is measured and never unfolded.

    A subclass has `key` and `leaf` for what is not plain, and `too_large`. Each tensor stays an NdArray.
    """

    cdef readonly size_t reached  # tensors, without repeats
    cdef dict settled
    cdef object entry_type, instance_type
    cdef measure most
    cdef bint is_paddles  # to Paddle, a name and an array in a tuple are one tensor

    def __init__(self, entry_type, instance_type, most_values, most_characters, is_paddles):
        self.settled, self.entry_type, self.instance_type = {}, entry_type, instance_type
        self.most, self.is_paddles = measure(most_values, most_characters), is_paddles

    def settle(self, root, int levels):
        """The value, how many values it unfolds to, and the total length of their flat names."""
        cdef measure size
        value = self.value_of(root, levels, &size)
        return value, size.values, size.characters

    cdef inline bint is_tensor(self, array) except -1:
        return type(array) is NdArray and ((<NdArray>array).row >= 0 or isinstance(array.value, self.entry_type))

    cdef inline plain(self, value):
        is_plain = type(value) is int or type(value) is float or ascii_length(value) >= 0
        return value if is_plain else self.leaf(value)

    cdef value_of(self, value, int levels_left, measure *size):
        size[0] = measure(1, 0)
        if is_scalar(value):
            return self.plain(value)
        if self.is_paddles and type(value) is tuple and len(<tuple>value) == 2 and self.is_tensor((<tuple>value)[1]):
            if not (<NdArray>(<tuple>value)[1]).is_paired and isinstance(name := self.plain((<tuple>value)[0]), str):
                value = (<tuple>value)[1]
                (<NdArray>value).name = name
        if self.is_tensor(value):
            self.reached += not (<NdArray>value).is_reached
            (<NdArray>value).is_reached = True
            return value
        if type(value) is NdArray:
            if (value := value.value) is None:
                raise ValueError("an array has no values")
        elif type(value) is self.instance_type and value.items is not None:
            value = value.items
        if type(value) is not dict and type(value) not in (list, tuple, set, frozenset):
            return self.plain(value)
        if (known := self.settled.get(address := <size_t><void *>value)) is not None:
            value, size.values, size.characters = <tuple>known
            return value
        if levels_left < 0:
            raise self.too_large()
        value = self.container_of(value, levels_left - 1, size)
        self.settled[address] = value, size.values, size.characters
        return value

    cdef container_of(self, source, int levels_left, measure *size):
        """`source` itself if nothing in it changes, as in a state dict."""
        cdef measure inner
        cdef dict items = None
        cdef Py_ssize_t length, count = 0
        if isinstance(source, (set, frozenset)):
            self.add(size, len(source), 0)
            return type(source)([self.key(member) for member in source])
        cdef dict given = source if type(source) is dict else dict(enumerate(source))
        for old_key, item in given.items():
            key, length = old_key, ascii_length(old_key)
            if not 0 <= length <= LONGEST_SHORT_STRING:
                key = key if type(key) is int else self.key(key)
                length = len(str(key))
            value = self.value_of(item, levels_left, &inner)
            if items is None and (key is not old_key or value is not item):
                items = dict(islice(given.items(), count))
            count += 1
            if items is not None:
                items[key] = value
                if len(items) != count:
                    raise NestingFault(str(key))
            self.add(size, inner.values, inner.characters + inner.values * (length + 1))
        if items is None:
            return source
        return items if type(source) is dict else type(source)(items.values())

    cdef inline int add(self, measure *size, int64_t values, int64_t characters) except -1:
        size.values += values
        size.characters += characters
        if size.values > self.most.values or size.characters > self.most.characters:
            raise self.too_large(size.values, size.characters)
        return 0
