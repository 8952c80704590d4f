# pc-perception train modelnet40 --recipe gcn3d_modelnet40 --output gcn3d_modelnet40.safetensors
architecture: gcn3d_classifier
steps: 18000
batch_size: 32
learning_rate: 0.003
turned_share: 0  # The benchmark's shapes are aligned.
training_data: 9,449 training shapes of ModelNet40 (Wu et al., CVPR 2015)
terms: >-
  Weights: Apache-2.0. ModelNet40 is for research; check its terms for your use.
