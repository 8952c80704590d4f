# realsense2_camera, started with pointcloud.enable:=true. Its depth is mostly noise past 6 m.
/**:
  ros__parameters:
    input_topics: [/camera/camera/depth/color/points]
    min_range_m: 0.15
    max_range_m: 6.0
