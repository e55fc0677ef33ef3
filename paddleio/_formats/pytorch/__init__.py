"""What `torch.save` writes: a pickle whose tensors are views of storages that lie outside it."""
