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
            elementwise_floordiv elementwise_max elementwise_mul fill_constant scale""",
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
        "integers are read as floats": """bitwise clip_one_side cropping_pads elementwise_add elementwise_max
            elementwise_min elementwise_mul elementwise_sub increment integer_statistics meshgrid negative_axes
            pow_of_tensors python_operators reduce_max reduce_min reduce_prod reduce_sum scale
            scale_integers_by_fractions stale_types moves_of_other_types""",
        "Gather of several constant indices keeps one": """cross_on_the_first_axis_of_3 nearest_interp_by_scales
            nearest_interp_to_sizes oldest_maths products diagonals interpolate nearest_interp_v2_by_scales
            nearest_interp_v2_to_sizes nearest_rounding negative_axes_of_paddle_3 repeat_interleave resize_doubles
            scales_that_change_little""",
        "linear Resize with asymmetric coordinates, or of lines and volumes": """bilinear_interp_by_scales
            bilinear_interp_to_sizes bilinear_interp_v2_by_scales bilinear_interp_v2_to_sizes interpolate_other_ranks
            linear_and_trilinear_interp linear_and_trilinear_interp_v2 trilinear_interp""",
        "cause not found": "batch_statistics_between_convolutions binary_cross_entropy matmul_v2 mish roll",
    },
}
