"""Recurrent layers, decoders, and sequences that LoD marks."""

from ..._dtypes import VarType
from ..graph import AttrType as T
from ..schema import Family, Unused, one_of, only

# fmt: off
recurrent = Family("recurrent")
recurrent("rnn", "Input PreState* WeightList* SequenceLength?", "Out State* -Reserve", hidden_size=100, num_layers=1,
    is_bidirec=False, mode=one_of("LSTM", "GRU", "RNN_TANH", "RNN_RELU", required=True), dropout_prob=Unused.TRAINING,
    input_size=Unused.IMPLIED, seed=Unused.TRAINING)
recurrent("lstmp", "Input Weight Bias H0? C0? ProjWeight?", "Projection Cell -BatchGate -BatchCellPreAct -BatchHidden",
    use_peepholes=True, is_reverse=False, gate_activation="sigmoid", cell_activation="tanh",
    candidate_activation="tanh", proj_activation="tanh", cell_clip=0.0, proj_clip=0.0)
recurrent("lstm", "Input Weight Bias H0? C0?", "Hidden Cell -BatchGate -BatchCellPreAct", use_peepholes=True,
    is_reverse=False, gate_activation="sigmoid", cell_activation="tanh", candidate_activation="tanh")
recurrent("lstm_unit", "X C_prev", "C H", forget_bias=0.0)
recurrent("gru_unit", "Input HiddenPrev Weight Bias?", "Hidden ResetHiddenPrev Gate", activation=one_of(2, 0, 1, 3),
    gate_activation=one_of(1, 0, 2, 3), origin_mode=False)
recurrent("gru", "Input Weight Bias? H0?", "Hidden -BatchGate -BatchResetHiddenPrev -BatchHidden", activation="tanh",
    gate_activation="sigmoid", is_reverse=False, origin_mode=False)

decoding = Family("decoding")
decoding("crf_decoding", "Emission Transition Label? Length?", "ViterbiPath")
decoding("viterbi_decode", "Input Transition Length", "Scores Path", include_bos_eos_tag=True)
decoding("ctc_align", "Input InputLength?", "Output OutputLength", blank=0, merge_repeated=True, padding_value=0)
decoding("gather_tree", "Ids Parents")

frames = Family("frames")
frames("frame", frame_length=T.INT, hop_length=T.INT, axis=one_of(-1, 0))
frames("overlap_add", hop_length=T.INT, axis=one_of(-1, 0))

sequences = Family("sequences")
sequences("sequence_pool", "X", "Out -MaxIndex", pad_value=0.0,
    pooltype=one_of("AVERAGE", "SUM", "SQRT", "MAX", "LAST", "FIRST"))
sequences("sequence_softmax", data_format=Unused.UNREAD)
sequences("sequence_conv", "X Filter PaddingData?", contextLength=T.INT, contextStart=0, paddingTrainable=False,
    contextStride=only(1))
sequences("row_conv", "X Filter")
sequences("sequence_expand", "X Y", ref_level=-1)
sequences("sequence_expand_as", "X Y")
sequences("sequence_reverse", "X", "Y")
sequences("sequence_pad", "X PadValue", "Out Length", padded_length=-1)
sequences("sequence_unpad", "X Length")
sequences("sequence_mask", "X MaxLenTensor?", "Y", maxlen=-1, out_dtype=VarType.INT64)
sequences("sequence_concat", "X*")
sequences("sequence_slice", "X Offset Length")
sequences("sequence_reshape", new_dim=T.INT)
sequences("sequence_erase", tokens=[])
sequences("sequence_enumerate", win_size=T.INT, pad_value=0)
sequences("lod_reset", "X Y?", target_lod=[], append=False)
sequences("im2sequence", kernels=T.INTS, strides=[1, 1], paddings=[0, 0, 0, 0], out_stride=Unused.UNREAD)

rank_tables = Family("rank_tables")
rank_tables("lod_rank_table", level=only(0))
rank_tables("max_sequence_len", "RankTable")
rank_tables("lod_tensor_to_array array_to_lod_tensor reorder_lod_tensor_by_rank", "X RankTable")
rank_tables("shrink_rnn_memory", "X I RankTable")
