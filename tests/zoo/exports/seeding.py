"""Random weights and inputs under which signals neither die out nor saturate, as in a trained network."""

import numpy as np
import paddle
from paddle import nn

random = np.random.RandomState(0)


def normal(*shape):
    return random.randn(*shape).astype("float32")


def images(count, height, width):
    """Coloured rectangles under noise."""
    pixels = 0.4 * normal(count, 3, height, width)
    for image in pixels:
        for y, x in random.randint((height, width), size=(14, 2)):
            rows, columns = (
                slice(max(0, y - height // 5), y + height // 8),
                slice(max(0, x - width // 5), x + width // 8),
            )
            image[:, rows, columns] += 0.7 * normal(3, 1, 1)
    return pixels


def image_input(*size):
    return {"x": images(*size)}


def _put(parameter, values):
    if parameter is not None:
        parameter.set_value(np.asarray(values(*parameter.shape), "float32"))


def _setting(settings, name, default):
    return next((value for key, value in settings.items() if key in name), default)


def _fit_statistics(layer):
    """A batch norm takes those of the first values that reach it."""

    def fit(layer, inputs):
        values = inputs[0].numpy().swapaxes(0, 1).reshape(inputs[0].shape[1], -1)
        _put(layer._mean, lambda _: values.mean(1))
        _put(layer._variance, lambda _: values.var(1) + 0.3 * values.var(1).mean() + 0.05)

    return _once(fit, layer.register_forward_pre_hook)


def _fit_scale(layer, gain, bias):
    """A layer's first result gets `gain` as its deviation, and is shifted by `bias`."""

    def fit(layer, _, result):
        factor = gain / max(float(result.numpy().std()), 0.1 * gain)
        _put(layer.weight, lambda *_: layer.weight.numpy() * factor)
        _put(layer.bias, lambda *_: layer.bias.numpy() * factor + bias)
        return result * factor + bias

    return _once(fit, layer.register_forward_post_hook)


def _once(hook, register):
    pending = [hook]
    return register(lambda *arguments: pending.pop()(*arguments) if pending else None)


def _seed_layer(layer, gain, bias):
    """Gives the hook that is to finish the work, if one is needed."""
    kind, weight, offset = type(layer).__name__, layer._parameters.get("weight"), layer._parameters.get("bias")
    if "BatchNorm" in kind:
        _put(weight, lambda *shape: random.uniform(0.4, 0.8, shape))
        _put(offset, lambda *shape: 0.1 * normal(*shape) + 0.3)
        return _fit_statistics(layer)
    if "Norm" in kind:
        _put(weight, lambda *shape: random.uniform(0.8, 1.2, shape))
        _put(offset, lambda *shape: 0.1 * normal(*shape))
    elif isinstance(layer, nn.Embedding):
        _put(weight, lambda *shape: 0.5 * gain * normal(*shape))
    elif isinstance(layer, nn.Linear | nn.Conv1D | nn.Conv2D | nn.Conv2DTranspose):
        fan_in = weight.shape[0] if isinstance(layer, nn.Linear) else np.prod(weight.shape[1:])
        _put(weight, lambda *shape: gain * normal(*shape) / np.sqrt(fan_in))
        _put(offset, lambda *shape: 0.1 * gain * normal(*shape))
        return _fit_scale(layer, gain, bias)
    else:  # position tables and layer scales start as zeros or nearly
        for parameter in layer.parameters(include_sublayers=False):
            if parameter.dtype == paddle.float32 and (start := parameter.numpy()).std() < 0.03:
                _put(parameter, lambda *shape, start=start: start + 0.2 * random.standard_normal(shape))
    return None


def seed(network, inputs):
    hooks = [
        _seed_layer(layer, _setting(network.gains, name, 1.0), _setting(network.biases, name, 0.0))
        for name, layer in network.named_sublayers()
    ]
    network.eval()
    with paddle.no_grad():
        network({name: paddle.to_tensor(array) for name, array in inputs.items()})
    for hook in filter(None, hooks):
        hook.remove()
