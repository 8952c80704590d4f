# The defaults. Copy this file, edit it and pass it as params_file:=. docs/node.md has the ranges.
/**:
  ros__parameters:
    input_topics: [points]
    model: indoor
    k: 0                   # 0: follow num_points
    num_points: 0          # 0: the model's own number
    backend: auto          # auto, cpu, cuda or tensorrt
    precision: auto        # auto, fp16 or fp32
    up: [0.0, 0.0, 0.0]    # all 0: find it from the cloud
    category: ""           # for a part model
    origin_height_m: -1.0  # -1: find the floor from the cloud
