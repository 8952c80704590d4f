# pc-perception train shapenetpart --recipe dgcnn_shapenetpart --output dgcnn_shapenetpart.safetensors
architecture: dgcnn_parts
num_points: 1024  # The shapes have no more, and K follows the density.
k: 20
steps: 5000
batch_size: 16
learning_rate: 0.003
turned_share: 0.3
training_data: >-
  2,652 shapes of ShapeNetPart (Yi et al., SIGGRAPH Asia 2016), not its official training split;
  nearly all are model-labelled, by a PointNet++
terms: >-
  Weights: Apache-2.0. ShapeNet is for non-commercial research; check its terms for your use.
