"""Primitives built from simpler ones, for an old opset or a target that lacks them.

A rule takes the builder, the node's inputs, and the node as `node`. It returns the results, or None if it has no
simpler form for this node. What it adds may need simplifying in turn.
"""
