<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's own shared-memory segment of 512 KiB cannot hold one cloud, so best-effort
     subscribers lose nearly all of them. The built-in transports stay, and with them other hosts
     and ROS's localhost-only settings. 32 MiB fits the /dev/shm of a default Docker container. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>2048</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="pc_perception" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
