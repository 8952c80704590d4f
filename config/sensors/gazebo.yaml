# An rgbd_camera sensor through ros_gz_bridge, which must bridge /clock too.
/**:
  ros__parameters:
    input_topics: [/rgbd_camera/points]
    use_sim_time: true
    max_range_m: 10.0
