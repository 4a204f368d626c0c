# 107 features: what the preset "standard" computes for a T1, T1c, T2 or FLAIR of 1 mm voxels.
setting:
  # MRI has no unit. After this, one standard deviation of the whole image is 100, and spans ten grey levels.
  normalize: true
  normalizeScale: 100
  binWidth: 10

imageType:
  Original: {}

featureClass:
  firstorder:
  glcm:
  gldm:
  glrlm:
  glszm:
  ngtdm:
  shape:
