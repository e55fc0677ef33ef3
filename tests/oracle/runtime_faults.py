"""For each runtime, where it departs from ONNX's specification, and the operator cases that it therefore gets wrong.

ONNX Runtime is right on the same files. docs/runtimes.md tells users.
"""

FAULTS = {
    "onnxruntime1.15": {},
    "openvino": {
        "integers are 32 bits wide, or pass through float32": """assign_value bitwise elementwise_div
            elementwise_floordiv fill_constant""",
        "TopK orders ties otherwise": "mode stable_sorting suppression_of_odd_boxes",
        "NaN is lost": "functions_near_zero special_values",
        "Resize skips an axis whose size stays": "scales_that_change_little",
        "LRN of three channels": "lrn",
    },
    "mnn": {
        "integers are 32 bits wide, or pass through float32": """assign_value bitwise elementwise_div
            elementwise_floordiv elementwise_max elementwise_mul fill_constant scale""",
        "TopK orders ties otherwise": "mode stable_sorting suppression_of_odd_boxes",
        "NaN is lost, and functions near zero are coarse": "functions_near_zero special_values",
        "Round takes halves away from zero": "fake_quantize_rounding halves quantize_linear",
        "Unique disregards its attributes": "unique unique_along_the_last_axis unique_in_order_of_appearance",
        "padding and pooling of volumes": "pad3d pool3d pool3d_options",
        "MaxPool's positions, and windows wholly in the padding": """pool2d_windows_in_the_padding positions_of_maxima
            unpooling""",
        "Resize by a scale that leaves the size": "scales_that_change_little",
        "GridSample with reflection": "grid_sampler",
        "RNN disregards its activation": "rnn_relu",
        "Einsum's diagonal, and Det": "einsum inverses",
    },
    "opencv5": {
        "some Loops": "mode searchsorted suppression_of_odd_boxes viterbi_decode while_nested",
        "a cast to uint8 saturates": "narrow_integers",
    },
    "opencv4": {},
    "ncnn": {},
}
