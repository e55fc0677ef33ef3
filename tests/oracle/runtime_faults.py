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
        "float64 is computed in float32": "nextafter",
    },
    "mnn": {
        "integers are 32 bits wide, or pass through float32": """assign_value bitwise elementwise_div
            elementwise_floordiv elementwise_mul fill_constant scale""",
        "TopK orders ties otherwise": "mode stable_sorting suppression_of_odd_boxes",
        "NaN is lost, and functions near zero are coarse": "functions_near_zero special_values",
        "Unique disregards its axis": "unique unique_along_the_last_axis",
        "the maximum of a window wholly in the padding": "pool2d_windows_in_the_padding",
        "Resize by a scale that leaves the size": "scales_that_change_little",
        "the sign of Det": "inverses",
    },
    "opencv5": {
        "some Loops": "suppression_of_odd_boxes viterbi_decode",
        "cause not found": "nms_of_rotated_boxes nms_of_stars nms_of_twisted_polygons qr transducer_loss",
    },
    "opencv4": {
        "everything is computed in float32": """bitwise elementwise_add elementwise_div elementwise_floordiv
            elementwise_max elementwise_mul elementwise_sub scale""",
    },
    "ncnn": {
        "a reduction along the batch does nothing": "batch_statistics_between_convolutions",
        "the logarithm of 0 is NaN": "binary_cross_entropy",
    },
}
