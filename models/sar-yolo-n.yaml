description: The default; plain 3×3 residual stages, a top-down neck and an anchor-free head, shaped for a CPU
channels: 1
activation: ReLU
reg_max: 8
scales: # [depth, width, max_channels]
  n: [1.0, 1.0, 1024]

backbone: # [from, repeats, module, args]
  - [-1, 1, Conv, [16, 7, 4]] # 0: stride 4 at once; a map at stride 2 would take a fifth of each training step
  - [-1, 1, Conv, [16, 3]]
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, Residual, []] # 3: stride 8
  - [-1, 1, Conv, [64, 3, 2]]
  - [-1, 2, Residual, []] # 5: stride 16
  - [-1, 1, Conv, [96, 3, 2]]
  - [-1, 2, Residual, []] # 7: stride 32
  - [[2, 3], 1, Decompose, []] # the place for `decomposition=on`, which doubles row 3 in training
  - [7, 1, Attention, []] # 9: the place for `attention=`

head:
  - [-1, 1, Conv, [64, 1]]
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 5], 1, Add, []]
  - [-1, 1, Conv, [64, 3]] # 13: stride 16
  - [-1, 1, Conv, [32, 1]]
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 3], 1, Add, []]
  - [-1, 1, Conv, [32, 3]] # 17: stride 8
  - [[17, 13, 9], 1, LightDetect, [nc, 32, true]]

recipe: # training settings for each scale; `key=value` overrides them
  n:
    epochs: 72
    imgsz: 256
    batch: 18
    optimizer: Muon
    lr0: 0.008
    cls: 1.0
    focus: 0.8
    scale: 0.25
    transpose: 0.1 # ships smear along one axis, and labels follow that
    rotate: 0.1
    shrink: 0.05
    paste: 0.15
    scenery: 0.2
    ramp: 20
    mine: 0.1
    finish: 0.3
