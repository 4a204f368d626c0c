"""The tumour segmenter: its network, training and inference."""
