# pc-perception train DATA --recipe objects --output objects.safetensors
# DATA holds both nyuv2/ and modelnet40/.
architecture: object_net
steps: 12000
batch_size: 64
learning_rate: 0.004
training_data: >-
  objects cut from 729 training frames of NYU Depth V2 (Silberman, Hoiem, Kohli and Fergus,
  ECCV 2012), simulated views of ModelNet40's training shapes (Wu et al., CVPR 2015), and plain solids
terms: >-
  Weights: Apache-2.0. Both data sets are for research; check their terms for your use.
