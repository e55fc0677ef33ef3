// Classes with the fields of CUV's, which Boost.Serialization loads from one archive and saves to another.
// Usage: test_cuv IN OUT OBJECT...   An OBJECT is kind:dtype:order. A name that ends in .txt is a text archive.
// Prints the shape and the values of each object, the last index running fastest.
#include <boost/archive/binary_iarchive.hpp>
#include <boost/archive/binary_oarchive.hpp>
#include <boost/archive/text_iarchive.hpp>
#include <boost/archive/text_oarchive.hpp>
#include <boost/serialization/array_wrapper.hpp>
#include <boost/serialization/shared_ptr.hpp>
#include <boost/shared_ptr.hpp>

#include <cstdint>
#include <cstdio>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <vector>

template <class V>
void print(const std::vector<unsigned> &shape, const std::vector<int> &strides, const V *values) {
    std::size_t size = values ? 1 : 0;
    for (unsigned dim : shape) {
        std::printf("%u ", dim);
        size *= dim;
    }
    std::printf("|");
    for (std::size_t element = 0; element < size; element++) {
        long at = 0;
        for (std::size_t axis = shape.size(), rest = element; axis--; rest /= shape[axis])
            at += long(rest % shape[axis]) * strides[axis];
        std::printf(" %.17g", double(values[at]));
    }
    std::printf("\n");
}

template <class V> struct Memory {
    std::vector<V> values;
    template <class Archive> void serialize(Archive &archive, unsigned) {
        unsigned count = values.size();
        archive & count;
        values.resize(count);
        auto elements = boost::serialization::make_array(values.data(), count);
        archive & elements;
    }
    void show() const { print({unsigned(values.size())}, {1}, values.data()); }
};

template <class V> struct LinearMemory {
    Memory<V> memory;
    template <class Archive> void serialize(Archive &archive, unsigned) { archive & memory; }
    void show() const { memory.show(); }
};

template <class V> struct PitchedMemory {
    Memory<V> memory;
    unsigned rows, columns, pitch;
    template <class Archive> void serialize(Archive &archive, unsigned) { archive & memory & rows & columns & pitch; }
    void show() const { print({rows, columns}, {int(pitch), 1}, memory.values.data()); }
};

template <class V, char Order> struct Tensor {
    LinearMemory<unsigned> shape;
    LinearMemory<int> strides;
    boost::shared_ptr<Memory<V>> memory;
    long offset = 0;
    template <class Archive> void serialize(Archive &archive, unsigned) {
        archive & shape & strides & memory;
        if (memory && !shape.memory.values.empty()) archive & offset;
    }
    void show() const {
        print(shape.memory.values, strides.memory.values, memory ? memory->values.data() + offset / sizeof(V) : nullptr);
    }
};

// Returns the object: Boost tracks by address, so none may be freed before the archives are.
template <class T, class In, class Out> std::shared_ptr<void> relay(In &in, Out &out) {
    auto object = std::make_shared<T>();
    in >> *object;
    out << static_cast<const T &>(*object);
    object->show();
    return object;
}

template <class In, class Out> void relay_all(char **arguments) {
    const std::map<std::string, std::shared_ptr<void> (*)(In &, Out &)> classes = {
        {"tensor:float32:C", relay<Tensor<float, 'C'>>},
        {"tensor:float32:F", relay<Tensor<float, 'F'>>},
        {"tensor:float64:C", relay<Tensor<double, 'C'>>},
        {"tensor:int32:C", relay<Tensor<int, 'C'>>},
        {"tensor:uint32:F", relay<Tensor<unsigned, 'F'>>},
        {"tensor:int8:F", relay<Tensor<signed char, 'F'>>},
        {"tensor:uint8:C", relay<Tensor<unsigned char, 'C'>>},
        {"memory:float32:C", relay<Memory<float>>},
        {"memory:int32:C", relay<Memory<int>>},
        {"linear_memory:float32:C", relay<LinearMemory<float>>},
        {"linear_memory:int32:C", relay<LinearMemory<int>>},
        {"pitched_memory:float32:C", relay<PitchedMemory<float>>},
        {"pitched_memory:int32:C", relay<PitchedMemory<int>>},
    };
    std::vector<std::shared_ptr<void>> objects;
    std::ifstream source(arguments[1], std::ios::binary);
    std::ofstream target(arguments[2], std::ios::binary);
    In in(source);
    Out out(target);
    for (char **object = arguments + 3; *object; object++) objects.push_back(classes.at(*object)(in, out));
}

int main(int, char **arguments) {
    using namespace boost::archive;
    const std::string path = arguments[1];
    if (path.substr(path.size() - 4) == ".txt")
        relay_all<text_iarchive, text_oarchive>(arguments);
    else
        relay_all<binary_iarchive, binary_oarchive>(arguments);
}
