"""The protobuf programs of Paddle 1 and 2."""
