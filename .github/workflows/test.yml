name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: ros:${{ matrix.distro }}-ros-base
      # For the test of two hosts in network namespaces, and for large clouds in shared memory.
      options: --cap-add SYS_ADMIN --cap-add NET_ADMIN --security-opt apparmor=unconfined --shm-size 2g
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install the dependencies
        env:
          DEBIAN_FRONTEND: noninteractive
          PIP_BREAK_SYSTEM_PACKAGES: "1"
        run: |
          apt-get update
          apt-get install -y --no-install-recommends iproute2 python3-pip
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths . --ignore-src -y --skip-keys rviz2
          # PyPI's torch would bring gigabytes of CUDA.
          python3 -m pip install --ignore-installed \
            --index-url https://download.pytorch.org/whl/cpu "$(grep ^torch== requirements/lock.in)"
      - name: Lint, types and tests
        run: |
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          # Without these the launch and TF tests would be skipped, and the run would still pass.
          python3 -c 'import launch_ros, message_filters, sensor_msgs_py, tf2_ros'
          scripts/test
