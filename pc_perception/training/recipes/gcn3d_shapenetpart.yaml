# pc-perception train shapenetpart --recipe gcn3d_shapenetpart --output gcn3d_shapenetpart.safetensors
architecture: gcn3d_parts
steps: 5000
batch_size: 16
learning_rate: 0.003
turned_share: 0.3
training_data: >-
  2,652 shapes of ShapeNetPart (Yi et al., SIGGRAPH Asia 2016), not its official training split;
  nearly all are model-labelled, by a PointNet++
terms: >-
  Weights: Apache-2.0. ShapeNet is for non-commercial research; check its terms for your use.
