# A side stream takes statistics of activations that the main stream may still be computing.
# expect: data-race
# says: wait_stream
import os

import torch

FIXED = bool(os.environ.get("FIXED"))

torch.manual_seed(0)
inputs = torch.randn(32, 64)
x = inputs.cuda()
main, side = torch.cuda.current_stream(), torch.cuda.Stream()

activations = torch.tanh(x)  # <- here
if FIXED:
    side.wait_stream(main)
with torch.cuda.stream(side):
    means = activations.mean(dim=0)  # <- here
torch.cuda.synchronize()

torch.testing.assert_close(means.cpu(), torch.tanh(inputs).mean(dim=0))
print("ok")
