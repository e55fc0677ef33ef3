"""Recurrent layers, and the operators on sequences that are delimited by LoD."""

import paddle
from building import VERSION, api, feed, floats, grid, int32, integers, op, raw, weight

OLD = "1.8 2.6"
LOD = [[0, 3, 4, 8]]
WITH_EMPTY = [[0, 3, 3, 8]]


def recurrent_layer(name, **options):
    def run(layers, direction, time_major, has_state, lengths):
        layer = getattr(paddle.nn, name)(2, 3, layers, direction=direction, time_major=time_major, **options)
        layer._dropout_state.persistable = False  # as jit.save leaves it; 3.3 fails to save it otherwise
        states = [
            floats(layers * (1 + (direction != "forward")), -2, 3) for _ in range(has_state * (1 + (name == "LSTM")))
        ]
        x = floats(-4, -2, 2) if time_major else floats(-2, -4, 2)
        return layer(x, states[0] if len(states) == 1 else states or None, lengths and feed(lengths, "int32", [-1]))

    plain = run(1, "forward", False, False, None), run(2, "bidirect", True, True, None)
    return plain, run(2, "bidirect", False, True, (2, 4)), run(1, "forward", True, False, (3, 1))


@api()
def rnn_lstm():
    return recurrent_layer("LSTM")


@api()
def rnn_gru():
    return recurrent_layer("GRU")


@api()
def rnn_tanh():
    return recurrent_layer("SimpleRNN")


@api()
def rnn_relu():
    return recurrent_layer("SimpleRNN", activation="relu")


@api()
def cells():
    x = floats(-2, 3)
    return paddle.nn.LSTMCell(3, 2)(x)[1], paddle.nn.GRUCell(3, 2)(x)[0], paddle.nn.SimpleRNNCell(3, 2)(x)[0]


@raw(OLD)
def lstm():
    def run(use_peepholes=False, **attrs):
        given = {"Input": x, "Weight": weight(2, 8), "Bias": weight(1, 14 if use_peepholes else 8)}
        return op("lstm", "Hidden Cell -BatchGate -BatchCellPreAct", use_peepholes=use_peepholes, **given, **attrs)

    x = floats(-8, 8, lod=LOD)
    outputs = [run(**a) for a in grid(use_peepholes=[False, True], is_reverse=[False, True])]
    others = run(gate_activation="tanh", cell_activation="relu", candidate_activation="sigmoid")
    return outputs, run(H0=floats(-3, 2), C0=floats(-3, 2)), others, run(cell_activation="identity")


@raw(OLD, clip_extra=False)  # 2.6 would drop outputs that its own kernel needs
def gru():
    def run(**attrs):
        return op("gru", "Hidden -BatchGate -BatchResetHiddenPrev -BatchHidden", Input=x, Weight=weight(2, 6), **attrs)

    x = floats(-8, 6, lod=LOD)
    outputs = [run(Bias=weight(1, 6), **a) for a in grid(origin_mode=[False, True], is_reverse=[False, True])]
    return outputs, run(H0=floats(-3, 2)), run(activation="relu", gate_activation="tanh")


@raw(OLD)
def sequence_pool():
    kinds = ("AVERAGE", "SUM", "SQRT", "MAX", "LAST", "FIRST")
    inputs = floats(-8, 2, lod=LOD), floats(-8, 2, 2, lod=WITH_EMPTY)
    return [
        op("sequence_pool", "Out -MaxIndex:int32", X=x, pooltype=k, pad_value=0.5, is_test=True)
        for x in inputs
        for k in kinds
    ]


@raw(OLD)
def sequence_pool_two_levels():
    inner = op("sequence_pool", "Out -MaxIndex:int32", X=floats(-8, 2, lod=[[0, 1, 3], *LOD]), pooltype="SUM")
    return inner, op("sequence_pool", "Out -MaxIndex:int32", X=inner, pooltype="MAX")


@raw(OLD)
def sequence_conv():
    x = floats(-8, 2, lod=LOD)
    return [
        op("sequence_conv", X=x, Filter=weight(2 * n, 3), contextLength=n, contextStart=s)
        for n, s in ((3, -1), (2, 0), (4, -3), (1, 1))
    ]


@raw(OLD)
def sequence_softmax():
    return op("sequence_softmax", X=floats(-8, 1, lod=LOD, scale=3)), op("sequence_softmax", X=floats(-8, lod=LOD))


@raw(OLD)
def sequence_expand():
    y = floats(-8, 1, lod=[[0, 2, 3], *LOD])
    rows, sequences = floats(-3, 2), floats(-3, 2, lod=[[0, 1, 3]])
    return (
        op("sequence_expand", X=rows, Y=y, ref_level=-1),
        op("sequence_expand", X=sequences, Y=y, ref_level=0),
        op("sequence_expand", X=rows, Y=floats(-8, 1, lod=WITH_EMPTY), ref_level=0),
    )


@raw(OLD)
def sequence_expand_as():
    return op("sequence_expand_as", X=floats(-3, 2), Y=floats(-8, 1, lod=LOD))


@raw(OLD)
def sequence_reverse():
    return op("sequence_reverse", "Y", X=floats(-8, 2, lod=LOD))


@raw(OLD)
def sequence_pad():
    given = {"X": floats(-8, 2, lod=LOD), "PadValue": feed([0.5], "float32")}
    return [op("sequence_pad", "Out Length:int64", padded_length=length, **given) for length in (-1, 5)]


@raw(OLD)
def sequence_unpad():
    return op("sequence_unpad", X=floats(-3, 4, 2), Length=feed([2, 4, 1], dims=[-1]))


@raw()
def sequence_mask():
    return [
        op("sequence_mask", "Y:int64", X=feed([2, 0, 3], dims=[-1]), maxlen=length, out_dtype=3) for length in (-1, 5)
    ]


@raw(OLD)
def lod_reset():
    x = floats(-8, 2, lod=LOD)
    targets = [{"target_lod": [0, 2, 8]}, {"Y": floats(-8, 1, lod=[[0, 5, 6, 8]])}, {"Y": int32(0, 4, 8)}]
    outputs = [op("lod_reset", X=x, append=False, **a) for a in targets]
    return outputs, [op("sequence_pool", "Out -MaxIndex:int32", X=output, pooltype="SUM") for output in outputs]


@raw("1.8")
def crf_decoding():
    return op("crf_decoding", "ViterbiPath:int64", Emission=floats(-8, 4, lod=LOD), Transition=weight(6, 4))


@raw("1.8")
def crf_decoding_padded():
    given = {"Emission": floats(-3, -4, 4), "Transition": weight(6, 4), "Length": feed([[4], [1], [3]], dims=[-1, 1])}
    return op("crf_decoding", "ViterbiPath:int64", **given)


@raw("1.8")
def crf_decoding_with_labels():
    given = {"Emission": floats(-8, 3, lod=LOD), "Transition": weight(5, 3), "Label": integers(0, 3, -8, 1, lod=LOD)}
    return op("crf_decoding", "ViterbiPath:int64", **given)


@raw(OLD)
def lod_through_dense_operators():
    kind = "lookup_table" if VERSION == "1.8" else "lookup_table_v2"
    words = integers(0, 5, -8, 1, lod=LOD) if VERSION == "1.8" else integers(0, 5, -8, lod=LOD)
    x = op("mul", X=op(kind, "Out:float32", Ids=words, W=weight(5, 3)), Y=weight(3, 2))
    x = op("softmax", X=op("concat", X=[op("tanh", X=op("elementwise_add", X=x, Y=weight(2), axis=1)), x], axis=1))
    return x, op("sequence_pool", "Out -MaxIndex:int32", X=x, pooltype="MAX")


@api()
def rnn_with_empty_sequence():
    layer = paddle.nn.LSTM(2, 3, direction="bidirect")
    layer._dropout_state.persistable = False
    return layer(floats(-3, -4, 2), [floats(2, -3, 3), floats(2, -3, 3)], feed([2, 0, 3], "int32", [-1]))


@raw(OLD)
def lstm_hidden_only():
    def run(x, **attrs):
        given = {"Input": x, "Weight": weight(2, 8), "Bias": weight(1, 14 if attrs.get("use_peepholes", True) else 8)}
        return op("lstm", "Hidden -Cell -BatchGate -BatchCellPreAct", **given, **attrs)

    x, gappy = floats(-8, 8, lod=LOD), floats(-8, 8, lod=WITH_EMPTY)
    outputs = [run(x, **a) for a in grid(use_peepholes=[False, True], is_reverse=[False, True])]
    others = run(x, gate_activation="tanh", cell_activation="relu", candidate_activation="sigmoid")
    started = [run(each, H0=floats(-3, 2), C0=floats(-3, 2), is_reverse=True) for each in (x, gappy)]
    return (
        outputs,
        others,
        started,
        run(x, gate_activation="relu", cell_activation="sigmoid", candidate_activation="relu"),
    )


@raw("1.8")
def lstmp():
    def run(**attrs):
        given = {"Input": x, "Weight": weight(2, 12), "ProjWeight": weight(3, 2), "Bias": weight(1, 21)}
        return op("lstmp", "Projection Cell -BatchGate -BatchCellPreAct -BatchHidden", **given, **attrs)

    x = floats(-8, 12, lod=LOD)
    outputs = [run(proj_activation=kind) for kind in ("tanh", "identity", "sigmoid")]
    return outputs, run(cell_clip=0.3, proj_clip=0.05, is_reverse=True), run(H0=floats(-3, 2), C0=floats(-3, 3))


@raw(OLD, clip_extra=False)
def gru_activations():
    def run(**attrs):
        given = {"Input": x, "Weight": weight(2, 6), "H0": floats(-3, 2)}
        return op("gru", "Hidden -BatchGate -BatchResetHiddenPrev -BatchHidden", **given, **attrs)

    x = floats(-8, 6, lod=WITH_EMPTY)
    outputs = [run(activation=kind, is_reverse=True) for kind in ("relu", "sigmoid", "identity")]
    return outputs, run(gate_activation="relu", origin_mode=True)


@raw(OLD, clip_extra=False)
def gru_unit():
    given = {"Input": floats(-3, 6), "HiddenPrev": floats(-3, 2), "Weight": weight(2, 6)}
    choices = [
        {},
        {"Bias": weight(1, 6), "origin_mode": True},
        {"activation": 3, "gate_activation": 2},
        {"activation": 0},
    ]
    return [op("gru_unit", "Hidden ResetHiddenPrev Gate", **given, **a) for a in choices]


@raw("1.8")
def lstm_unit():
    return [op("lstm_unit", "C H", X=floats(-3, 8), C_prev=floats(-3, 2), forget_bias=bias) for bias in (0.0, 1.0)]


@raw(OLD)
def sequence_conv_padded():
    def run(length, start):
        padding = weight(max(0, -start) + max(0, start + length - 1), 2)
        given = {"X": x, "Filter": weight(2 * length, 3), "PaddingData": padding}
        return op("sequence_conv", contextLength=length, contextStart=start, paddingTrainable=True, **given)

    x = floats(-8, 2, lod=LOD)
    return run(3, -1), run(5, -2), run(3, -2), run(2, 0)


@raw(OLD)
def empty_sequences():
    x = floats(-8, 2, lod=[[0, 0, 3, 3, 8, 8]])
    return (
        op("sequence_conv", X=x, Filter=weight(6, 3), contextLength=3, contextStart=-1),
        op("sequence_reverse", "Y", X=x),
        op("sequence_pad", "Out Length:int64", X=x, PadValue=floats(2), padded_length=-1),
        op("sequence_expand_as", X=floats(-5, 2), Y=x),
        op("sequence_unpad", X=floats(-3, 4), Length=feed([2, 0, 1], dims=[-1])),
        [op("sequence_pool", "Out -MaxIndex:int32", X=x, pooltype=kind) for kind in ("FIRST", "LAST", "MAX")],
    )


@raw(OLD)
def sequence_mask_from_tensor():
    lengths = feed([[2, 0], [3, 1]], "int32", [-1, 2])
    return op("sequence_mask", "Y:float32", X=lengths, MaxLenTensor=int32(4), maxlen=-1, out_dtype=5)


@raw(OLD)
def sequence_concat():
    return op("sequence_concat", X=[floats(-8, 2, lod=LOD), floats(-8, 2, lod=WITH_EMPTY), floats(-8, 2, lod=LOD)])


@raw(OLD)
def sequence_reshape():
    return [op("sequence_reshape", X=floats(-6, 4, lod=[[0, 2, 6]]), new_dim=width) for width in (2, 4, 8)]


@raw(OLD)
def sequence_slice():
    return op("sequence_slice", X=floats(-8, 2, lod=LOD), Offset=feed([[1], [0], [2]]), Length=feed([[2], [1], [1]]))


@raw(OLD)
def sequence_erase():
    return [op("sequence_erase", X=integers(0, 4, -8, 1, lod=LOD), tokens=tokens) for tokens in ([1, 3], [7])]


@raw(OLD)
def sequence_enumerate():
    return op("sequence_enumerate", X=integers(0, 9, -8, 1, lod=LOD), win_size=3, pad_value=-2)


@raw("1.8")
def lod_append():
    return op("lod_reset", X=floats(-3, 2, lod=[[0, 1, 3]]), target_lod=[0, 1, 2, 3], append=True)


@raw(OLD)
def lod_from_attribute():
    x = op("lod_reset", X=floats(8, 2), target_lod=[0, 3, 3, 8], append=False)
    return [op("sequence_pool", "Out -MaxIndex:int32", X=x, pooltype=kind) for kind in ("MAX", "AVERAGE")]


@raw(OLD)
def row_conv():
    return [op("row_conv", X=x, Filter=weight(3, 2)) for x in (floats(-8, 2, lod=LOD), floats(-2, 4, 2))]


@raw(OLD)
def im2sequence():
    x = floats(-2, 2, 5, 6)
    padded = op("im2sequence", X=x, kernels=[2, 3], strides=[2, 1], paddings=[1, 0, 2, 1])
    return padded, op("im2sequence", X=x, kernels=[5, 1])


@raw(OLD)
def ctc_align():
    tokens = feed([[n] for n in (0, 1, 1, 1, 2, 2, 0, 2)], lod=LOD)
    outputs = [op("ctc_align", "Output", Input=tokens, **a) for a in grid(blank=[0, 1], merge_repeated=[False, True])]
    return outputs, op("ctc_align", "Output", Input=feed([[0]] * 8, lod=LOD), blank=0)


@raw(OLD)
def ctc_align_padded():
    given = {
        "Input": feed([[1, 1, 0, 1], [1, 2, 2, 3], [0, 0, 4, 4]], dims=[-1, 4]),
        "InputLength": feed([[4], [3], [2]]),
    }
    return [op("ctc_align", "Output OutputLength", merge_repeated=m, padding_value=-1, **given) for m in (False, True)]


@raw("1.8")
def crf_decoding_edges():
    labelled = {"Emission": floats(-3, -4, 2), "Length": feed([[4], [0], [2]]), "Label": integers(0, 2, -3, -4)}
    choices = labelled, {"Emission": floats(-8, 2, lod=WITH_EMPTY)}, {"Emission": floats(-1, 2, lod=[[0, 1]])}
    return [op("crf_decoding", "ViterbiPath:int64", Transition=weight(4, 2), **given) for given in choices]


@api()
def viterbi_decode():
    scores, moves, lengths = floats(-3, -5, 4), floats(4, 4), feed([4, 1, 3], dims=[-1])
    return [paddle.text.viterbi_decode(scores, moves, lengths, tagged) for tagged in (False, True)]


@raw()
def gather_tree():
    return op("gather_tree", Ids=integers(0, 9, -4, -2, 3), Parents=integers(0, 3, -4, -2, 3))
