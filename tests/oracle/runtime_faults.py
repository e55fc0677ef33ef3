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
        "float64 is computed in float32": "nextafter",
    },
    "mnn": {
        "integers are 32 bits wide, or pass through float32": """assign_value bitwise elementwise_div
            elementwise_floordiv elementwise_max elementwise_mul fill_constant scale""",
        "TopK orders ties otherwise": "mode stable_sorting suppression_of_odd_boxes",
        "NaN is lost, and functions near zero are coarse": "functions_near_zero special_values",
        "a quantiser's Round takes halves away from zero": "fake_quantize_rounding quantize_linear",
        "a Slice in steps has elements where it should be empty": "strided_slice",
        "Unique disregards its attributes": """reindex_graph unique unique_along_the_last_axis
            unique_in_order_of_appearance""",
        "padding and pooling of volumes": "pad3d pool3d pool3d_options",
        "MaxPool's positions, and windows wholly in the padding": """pool2d_windows_in_the_padding positions_of_maxima
            unpooling""",
        "Resize by a scale that leaves the size": "scales_that_change_little",
        "RNN disregards its activation": "rnn_relu",
        "Einsum's diagonal, and Det": "einsum inverses",
        "cause not found": "gamma_and_its_kin segment_pool send_and_receive yolo_loss",
    },
    "opencv5": {
        "some Loops": "mode searchsorted suppression_of_odd_boxes viterbi_decode while_nested",
        "a cast to uint8 saturates": "narrow_integers",
        "cause not found": "nms_of_rotated_boxes nms_of_stars nms_of_twisted_polygons qr slogdet transducer_loss",
    },
    "opencv4": {
        "everything is computed in float32": """bitwise cast elementwise_add elementwise_div elementwise_floordiv
            elementwise_max elementwise_mul elementwise_sub half_precision scale shard_index""",
        "Min, Max and Where where operands are broadcast": """elementwise_min
            fake_channel_wise_quantize_dequantize_abs_max iou_similarity yolo_box yolo_box_scaled""",
        "vectors are taken for columns": "bessel_functions listed_constants",
        "Tile, Expand and backward Slice": """backward_slices meshgrid moves_of_other_types python_slices
            set_value_tensor shapes_from_other_tensors tile types_that_paddle_3_0_lacks""",
        "scatters that add": "index_put scatter_nd_add",
        "ConvTranspose with dilations": "conv2d_transpose",
        "cause not found": """batch_statistics complex_constants complex_moves complex_sums_and_products
            further_reductions hierarchical_sigmoid irfft newer_activations nll_loss parts_of_complex_values
            ranges_and_shards unbiased_variance""",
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
        "RNN disregards its activation": "rnn_relu",
        "cause not found": "batch_statistics_between_convolutions binary_cross_entropy matmul_v2 mish roll",
    },
}
