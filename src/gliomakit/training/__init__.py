"""The one training loop, devices and augmentation."""
