"""What is replaced in the toolkits' source as it is imported. Most wheels are older than their exporter."""

from catalogue import PADDLE

# PaddleDetection's wheel is from before indexing gave 0-d tensors. Its later source has changes to the same effect.
MENDS = {
    "ppdet.modeling.proposal_generator.rpn_head": {
        "paddle.slice(paddle.shape(im_shape), [0], [0], [1])": "im_shape.shape[0]",
        "topk_prob = rpn_prob\n": "topk_prob, topk_inds = rpn_prob, paddle.zeros([post_nms_top_n], 'int64')\n",
        "append(paddle.shape(topk_rois)[0])": "append(paddle.shape(topk_rois)[0:1].cast('int32'))\n"
        "                rpn_rois_list = rpn_prob_list = rpn_rois_num_list = None",
    },
    "ppdet.modeling.post_process": {
        "bbox_num_i = bbox_num[i]": "bbox_num_i = bbox_num[i:i + 1]",
        "scale_factor[i][0], scale_factor[i][1]": "scale_factor[i, 0:1], scale_factor[i, 1:2]",
        "range(paddle.shape(bbox_num)[0])": "range(bbox_num.shape[0])",
        "paddle.shape(topk_ind)": "topk_ind.shape",
    },
    "ppdet.modeling.layers": {
        "paddle.slice(paddle.shape(im_shape), [0], [0], [1])": "paddle.shape(im_shape)[0]",
        "shape=paddle.shape(cate_scores)": "shape=cate_scores.shape",
        "paddle.shape(cate_scores)[0] - 1": "paddle.shape(cate_scores)[0:1] - 1",
        "n_samples = paddle.shape(cate_labels)": "n_samples = paddle.shape(cate_labels)[0]",
    },
    "ppdet.modeling.heads.mask_head": {"paddle.shape(index),": "paddle.shape(index)[0],"},
    "ppdet.modeling.heads.solov2_head": {
        "'int32')[0]": "'int32')",
        "paddle.shape(cate_labels)[0]": "paddle.shape(cate_labels)[0:1]",
        "paddle.shape(kernel_preds)[0]": "paddle.shape(kernel_preds)[0:1]",
        "shape=paddle.shape(sum_masks)": "shape=sum_masks.shape",
        "paddle.shape(sum_masks)[0]": "paddle.shape(sum_masks)[0:1]",
        "sum_masks > strides": "sum_masks > strides.cast('float32')",
    },
    "paddleclas.ppcls.arch.backbone.model_zoo.svtrnet": {"'-inf'": "float('-inf')"},
    "paddlex.inference.models.object_detection.modeling.rt_detr": {  # five axes, which only eager mode forgives
        "transpose([0, 2, 1, 3])\n                .reshape([batch_size * num_heads": "transpose([0, 2, 1, 3, 4])"
        ".reshape([batch_size * num_heads"
    },
    # Checks of sizes that are free, and returns in a branch for other devices, which cannot be traced
    "paddlenlp.transformers.llama.modeling": {
        "if attn_weights.shape != [bsz, num_heads, q_len, kv_seq_len]:": "if False:",
        "if attention_mask.shape != [bsz, 1, q_len, kv_seq_len]:": "if False:",
        "True)\n                    out = self.down_proj(out)\n                    return out": "True)",
        "* up_out)\n                    return out": "* up_out)",
    },
}

if PADDLE == 3:
    MENDS["paddlespeech.s2t.modules.attention"] = {
        "mask = mask.unsqueeze(1).equal(0)": "hidden = mask.unsqueeze(1).equal(0)",  # a branch must keep the rank
        "mask = mask[:, :, :, :scores": "hidden = hidden[:, :, :, :scores",
        "masked_fill(mask,": "masked_fill(hidden,",
        "paddle.softmax(": "paddle.nn.functional.softmax(",
    }
else:  # PaddleX is written for Paddle 3
    for name in ("image_classification.modeling.pplcnet", "table_structure_recognition.modeling.slanet"):
        MENDS[f"paddlex.inference.models.{name}"] = {"nn.Conv2d": "nn.Conv2D", "  bias=": "  bias_attr="}
    MENDS["paddlex.inference.models.formula_recognition.modeling.mbart"] = {
        "super().forward(": "nn.Embedding.forward(self, "
    }
    MENDS["paddlex.inference.models.doc_vlm.modeling.GOT_ocr_2_0"] = {
        "[0, 0, 0, pad_w, 0, pad_h]": "[0, pad_w, 0, pad_h]",
        "super().forward(x)": "nn.LayerNorm.forward(self, x)",
    }
