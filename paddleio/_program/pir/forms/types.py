"""The types of the attributes that are operands in JSON, or whose values suggest another type."""

from ...._ir.graph import AttrType

_NAMES = {
    AttrType.LONG: """
        arg_max.axis arg_min.axis assert.summarize eye.num_columns eye.num_rows fft_c2r.last_dim_size
        fill_diagonal_tensor.offset lookup_table.padding_idx lookup_table_v2.padding_idx
    """,
    AttrType.LONGS: """
        fft_c2c.axes fft_c2r.axes fft_r2c.axes fill_constant.shape gaussian_random.shape randint.shape roll.axis
        roll.shifts uniform_random.shape
    """,
    AttrType.FLOAT: """
        clip.max clip.min dropout.dropout_prob pad.pad_value scale.scale uniform_random.max uniform_random.min
    """,
    AttrType.INT: """
        bincount.minlength concat.axis cumsum.axis gather.axis multinomial.num_samples one_hot_v2.depth
        sequence_mask.maxlen split.axis top_k_v2.k
    """,
    AttrType.FLOATS: """
        anchor_generator.anchor_sizes anchor_generator.aspect_ratios anchor_generator.stride
        anchor_generator.variances bicubic_interp_v2.scale bilinear_interp_v2.scale box_coder.variance
        linear_interp_v2.scale nearest_interp_v2.scale prior_box.aspect_ratios prior_box.max_sizes prior_box.min_sizes
        prior_box.variances trilinear_interp_v2.scale
    """,
    AttrType.INTS: """
        affine_grid.output_shape conv2d_transpose.output_size crop_tensor.offsets crop_tensor.shape
        depthwise_conv2d_transpose.output_size expand_v2.shape flip.axis frobenius_norm.dim pad3d.paddings
        pool2d.ksize reshape2.shape split.sections squeeze2.axes tile.repeat_times unpool.output_size unsqueeze2.axes
    """,
    AttrType.STRING: """
        allclose.atol allclose.rtol isclose.atol isclose.rtol
    """,
}
TYPES = {name: attr_type for attr_type, names in _NAMES.items() for name in names.split()}
