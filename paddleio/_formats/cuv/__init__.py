"""CUV's objects in Boost.Serialization archives."""
