# 479 features for thick axial slices: textures and wavelets stay within the slices.
setting:
  # MRI has no unit. After this, one standard deviation of the whole image is 100, and spans ten grey levels.
  normalize: true
  normalizeScale: 100
  binWidth: 10
  # 0 keeps the spacing between slices.
  resampledPixelSpacing: [1, 1, 0]
  force2D: true
  force2Ddimension: 0

imageType:
  Original: {}
  Wavelet: {}

featureClass:
  firstorder:
  glcm:
  gldm:
  glrlm:
  glszm:
  ngtdm:
  shape:
