"""The names that mmFormer's authors gave its parameters."""

import re

_LEVELS = 5
_SEQUENCES = {"flair": "flair", "t1c": "t1ce", "t1": "t1", "t2": "t2"}
_TRANSFORMER = {
    "attention_norm": "cross_attention_list.0.fn.norm",
    "qkv": "cross_attention_list.0.fn.fn.qkv",
    "mix": "cross_attention_list.0.fn.fn.proj",
    "mlp_norm": "cross_ffn_list.0.fn.norm",
    "widen": "cross_ffn_list.0.fn.fn.net.0",
    "narrow": "cross_ffn_list.0.fn.fn.net.3",
}
# Layers in the authors' checkpoints that nothing calls.
_UNUSED = re.compile(rf"({'|'.join(_SEQUENCES.values())})_decode_conv\.(weight|bias)")


def published_name(name: str) -> str:
    """Of a parameter of `MmFormer` at the paper's size."""
    layer, _, kind = name.rpartition(".")
    if kind == "positions":
        return f"{_SEQUENCES[layer.removeprefix('branches.')]}_pos"
    return f"{_LAYERS[layer]}.{kind}"


def is_unused(published: str) -> bool:
    return bool(_UNUSED.fullmatch(published))


def _layers() -> dict[str, str]:
    layers = {"unembed": "multimodal_decode_conv", "lone_head": "decoder_sep.seg_layer"}
    layers |= {f"transformer.{ours}": f"multimodal_transformer.{theirs}" for ours, theirs in _TRANSFORMER.items()}
    for sequence, prefix in _SEQUENCES.items():
        branch = {"embed": "encode_conv"}
        branch |= {f"transformer.{ours}": f"transformer.{theirs}" for ours, theirs in _TRANSFORMER.items()}
        for level in range(_LEVELS):
            branch[f"encoder.entries.{level}"] = f"encoder.e{level + 1}_c1" + (".conv" if level else "")
            branch |= {f"encoder.bodies.{level}.{n}": f"encoder.e{level + 1}_c{n + 2}.conv" for n in range(2)}
        layers |= {f"branches.{sequence}.{ours}": f"{prefix}_{theirs}" for ours, theirs in branch.items()}
    for level in range(_LEVELS):
        layers[f"heads.{level}"] = f"decoder_fuse.seg_d{level}" if level else "decoder_fuse.seg_layer"
        layers |= {f"fusions.{level}.{n}": f"decoder_fuse.RFM{level + 1}.fusion_layer.{n}.conv" for n in range(3)}
    for ours, theirs in (("decoder", "decoder_fuse"), ("lone_decoder", "decoder_sep")):
        for level in range(_LEVELS - 1):
            layers[f"{ours}.narrowers.{level}"] = f"{theirs}.d{level + 1}_c1.conv"
            layers[f"{ours}.bodies.{level}.0"] = f"{theirs}.d{level + 1}_c2.conv"
            layers[f"{ours}.bodies.{level}.1"] = f"{theirs}.d{level + 1}_out.conv"
    return layers


_LAYERS = _layers()
