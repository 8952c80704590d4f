# pc-perception train modelnet40 --recipe dgcnn_modelnet40 --output dgcnn_modelnet40.safetensors
architecture: dgcnn_classifier
steps: 10000
batch_size: 32
learning_rate: 0.003
turned_share: 0  # The benchmark's shapes are aligned.
training_data: 9,449 training shapes of ModelNet40 (Wu et al., CVPR 2015)
terms: >-
  Weights: Apache-2.0. ModelNet40 is for research; check its terms for your use.
