"""AWS Neuron: Inferentia and Trainium."""
