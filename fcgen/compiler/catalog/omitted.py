"""Words that a spec may try and the catalog lacks, with what to write instead."""

from collections.abc import Collection

from fcgen.compiler.catalog.options import fold_spelling

_STACK = "stack transformer_encoder_layer or transformer_decoder_layer with repeat"

# The classes of torch.nn that are no kind, besides the losses and the lazy modules.
OMITTED: dict[str, str] = {
    "Module": "use `module: {class: package.Name}` for a class of your own",
    "Sequential": "use `sequential: [layers]`",
    "ModuleList": "use repeat",
    "ModuleDict": "give layers a name, and group them in blocks",
    "Container": "it is deprecated; use `sequential: [layers]` or a block",
    "ParameterList": "declare free parameters under tensors",
    "ParameterDict": "declare free parameters under tensors",
    "DataParallel": "it is no layer; wrap the generated model in it",
    "SyncBatchNorm": "use batch_norm, and call "
    "`nn.SyncBatchNorm.convert_sync_batchnorm` on the generated model",
    "CrossMapLRN2d": "it is an undocumented older form; use local_response_norm",
    "UpsamplingNearest2d": "use `upsample: {scale_factor: 2}`",
    "UpsamplingBilinear2d": "use "
    "`upsample: {scale_factor: 2, mode: bilinear, align_corners: true}`",
    **{
        f"MaxUnpool{dims}d": "it needs a pool's indices, and a layer has one result; "
        f"use upsample or conv_transpose{dims}d"
        for dims in (1, 2, 3)
    },
    "RNNBase": "it is abstract; use rnn, gru or lstm",
    "RNNCellBase": "it is abstract; use rnn_cell, gru_cell or lstm_cell",
    "Transformer": _STACK,
    "TransformerEncoder": _STACK,
    "TransformerDecoder": _STACK,
}
LOSSES = "a loss is not a layer; name it under `train: {loss: ...}`"
LAZY = "input sizes are inferred anyway; use the same kind without `lazy`"

# Arguments of PyTorch's constructors that are no option.
OMITTED_OPTIONS: dict[str, str] = {
    "device": "call `.to(device)` on the generated model",
    "dtype": "call `.to(dtype)` on the generated model",
    "batch_first": "drop it: sequences are always batch-first",
    "return_indices": "drop it: a layer has one result",
    "min_value": "it is deprecated; use min_val",
    "max_value": "it is deprecated; use max_val",
    "include_last_offset": "drop it: each sample is one bag, so there are no offsets",
}

# Other frameworks' words. Where several of ours are listed, the first that fits wins.
_KIND_WORDS = {
    "linear": "dense fc fully_connected affine inner_product",
    "conv2d": "conv convolution convolution2d",
    "conv_transpose1d": "conv1d_transpose deconv1d",
    "conv_transpose2d": "conv2d_transpose conv_transpose deconv deconv2d",
    "conv_transpose3d": "conv3d_transpose deconv3d",
    "max_pool1d": "max_pooling1d",
    "max_pool2d": "max_pooling2d max_pool max_pooling pool",
    "max_pool3d": "max_pooling3d",
    "avg_pool1d": "average_pooling1d",
    "avg_pool2d": "average_pooling2d avg_pool average_pool",
    "avg_pool3d": "average_pooling3d",
    "adaptive_avg_pool1d": "global_average_pooling1d",
    "adaptive_avg_pool2d": "global_average_pooling2d global_avg_pool",
    "adaptive_max_pool1d": "global_max_pooling1d",
    "adaptive_max_pool2d": "global_max_pooling2d global_max_pool",
    "batch_norm": "batch_normalization batch_normalisation bn",
    "layer_norm": "layer_normalization layer_normalisation ln",
    "group_norm": "group_normalization gn",
    "dropout1d": "spatial_dropout1d",
    "dropout2d": "spatial_dropout2d",
    "zero_pad1d": "zero_padding1d",
    "zero_pad2d": "zero_padding2d pad",
    "upsample": "up_sampling1d up_sampling2d up_sampling3d resize interpolate",
    "pixel_shuffle": "depth_to_space",
    "pixel_unshuffle": "space_to_depth",
    "silu": "swish",
    "sigmoid": "logistic",
    "rnn": "simple_rnn",
    "embedding": "embed",
    "multihead_attention": "attention self_attention mha",
    "concat": "concatenate cat",
    "reshape": "view",
    "permute": "transpose",
    "expr": "lambda multiply",
}
_OPTION_WORDS = {
    "out_features out_channels hidden_size": "units neurons size width out features",
    "out_channels": "filters channels num_filters",
    "kernel_size": "kernel pool_size size ksize window",
    "stride": "strides",
    "padding": "pad",
    "dilation": "dilation_rate",
    "bias": "use_bias center",
    "p dropout": "rate prob probability drop_rate",
    "dim": "axis",
    "eps layer_norm_eps": "epsilon",
    "negative_slope": "alpha slope",
    "num_embeddings": "input_dim vocab_size",
    "embedding_dim": "output_dim dim",
    "num_heads nhead": "heads n_heads n_head num_heads nhead",
    "num_layers": "layers n_layers",
    "num_groups groups": "groups num_groups",
    "returns": "return_sequences",
    "state": "hx h0 h_0 initial_state hidden_state",
    "causal": "is_causal use_causal_mask",
    "padding_mask": "mask key_padding_mask src_key_padding_mask tgt_key_padding_mask",
    "memory_padding_mask": "memory_key_padding_mask",
    "mode": "interpolation",
    "scale_factor": "scale factor",
}


def _is_among(word: str, words: str) -> bool:
    return fold_spelling(word) in fold_spelling(words).split()


def why_omitted(word: str) -> str | None:
    """Help for a class of torch.nn that is no kind, however it is spelt."""
    folded = fold_spelling(word)
    if folded.endswith(("loss", "loss2d", "crossentropy", "mse", "nll", "bce")):
        return LOSSES
    if folded.startswith("lazy"):
        return LAZY
    return {fold_spelling(name): why for name, why in OMITTED.items()}.get(folded)


def kind_meant(word: str) -> str | None:
    """Our kind or form for another framework's word: `linear` for `Dense`."""
    return next((k for k, words in _KIND_WORDS.items() if _is_among(word, words)), None)


def option_meant(word: str, options: Collection[str]) -> str | None:
    """Which of a kind's options another framework's word stands for."""
    for ours, words in _OPTION_WORDS.items():
        if _is_among(word, words):
            for name in ours.split():
                if name in options:
                    return name
    return None
