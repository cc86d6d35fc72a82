# Two steps of SGD on a small convolutional network leave the same state on the GPU as on the CPU.
# expect: none
import torch
from torch import nn


def train(device):
    torch.manual_seed(0)
    images, labels = torch.randn(8, 3, 12, 12), torch.randint(5, (8,))
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 8, 3, stride=2),
        nn.SiLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 5),
    ).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(2):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images.to(device)), labels.to(device)).backward()
        optimizer.step()
    return model.cpu().state_dict()


torch.testing.assert_close(train("cuda"), train("cpu"), rtol=1e-3, atol=1e-3)
print("ok")
