# torch.compile fuses a gated residual block, whose loss and gradients match the uncompiled ones on the CPU.
# expect: none
import torch
import torch.nn.functional as F


def block(x, weight):
    value, gate = (F.layer_norm(x, x.shape[-1:]) @ weight).chunk(2, dim=-1)
    return (x + value * F.silu(gate)).square().mean()


def differentiate(function, device):
    torch.manual_seed(0)
    x = torch.randn(24, 40).to(device).requires_grad_()
    weight = (torch.randn(40, 80) / 6).to(device).requires_grad_()
    loss = function(x, weight)
    loss.backward()
    return loss.detach().cpu(), x.grad.cpu(), weight.grad.cpu()


torch.testing.assert_close(
    differentiate(torch.compile(block), "cuda"), differentiate(block, "cpu"), rtol=1e-4, atol=1e-5
)
print("ok")
