"""Tiny modules for `fixtures.py`. Each `calls()` gives the inputs to try; the first are those to export with."""

import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional as F  # noqa: N812


class Image(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.norm = nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16)
        self.depthwise, self.pointwise = nn.Conv2d(16, 16, 3, 1, 1, groups=16), nn.Conv2d(32, 8, 1)
        self.head = nn.Linear(8, 5)
        self.norm.running_mean.normal_(0, 0.2), self.norm.running_var.uniform_(0.05, 0.2)

    def forward(self, x):
        x = self.norm(self.stem(x)).relu()
        coarse = F.interpolate(F.max_pool2d(x, 2, 2, 0), scale_factor=2.0)
        x = F.silu(self.pointwise(torch.cat([x + self.depthwise(x), coarse], 1)))
        return x, self.head(x.mean((2, 3), keepdim=True).flatten(1)).softmax(-1)

    def calls(self):
        return [(torch.rand(1, 3, 12, 16),) for _ in range(2)]


class Text(nn.Module):
    """A block of a transformer, and one of ConvNeXt, over a dynamic length."""

    LENGTH = Dim("length", min=3, max=24)
    shapes = ({1: LENGTH}, {1: LENGTH})

    def __init__(self):
        super().__init__()
        self.table, self.places = nn.Embedding(20, 16), nn.Parameter(torch.randn(1, 32, 16))
        self.qkv, self.norm = nn.ModuleList(nn.Linear(16, 16) for _ in range(3)), nn.LayerNorm(16)
        self.depthwise, self.up, self.down = nn.Conv1d(16, 16, 3, groups=16), nn.Conv1d(16, 24, 1), nn.Conv1d(24, 16, 1)
        nn.init.normal_(self.norm.weight, 1, 0.3), nn.init.normal_(self.norm.bias, 0, 0.3)

    def forward(self, ids, mask):
        x = self.table(ids) + self.places[:, : ids.shape[1]]
        q, k, v = (layer(x).view(1, -1, 2, 8).transpose(1, 2) for layer in self.qkv)
        weights = (q @ k.transpose(-1, -2) / 8**0.5 + (mask[:, None, None] - 1) * 1e4).softmax(-1)
        x = (x + (weights @ v).transpose(1, 2).reshape(1, -1, 16)).transpose(1, 2)
        y = self.norm(self.depthwise(F.pad(x, (1, 1), mode="replicate")).transpose(1, 2)).transpose(1, 2)
        return x + self.down(F.gelu(self.up(y)))

    def calls(self):
        return [(torch.randint(0, 20, (1, n)), (torch.arange(n) != 2)[None].float()) for n in (11, 3, 24)]


class Dense(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(64, 32), nn.Linear(32, 8, bias=False)

    def forward(self, x):
        return self.second(self.first(x).relu())

    def calls(self):
        return [(torch.randn(3, 64) * torch.tensor([[1.0], [0.1], [3.0]]),) for _ in range(2)]


class Cache(nn.Module):
    """Attends over all that it was given so far."""

    def __init__(self):
        super().__init__()
        self.key = nn.Linear(4, 4)
        self.register_buffer("keys", torch.zeros(1, 6, 4))

    def forward(self, x, position):
        self.keys[:, position] = self.key(x)
        scores = torch.where(torch.arange(6) <= position, x @ self.keys.transpose(1, 2), -1e4)
        return scores.softmax(-1) @ self.keys

    def calls(self):
        return [(torch.randn(1, 1, 4), torch.tensor([position])) for position in (0, 1, 2, 0, 1)]


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.tensor([[10.0, 20.0], [30.0, 40.0]]))

    def forward(self, x):
        self.total.add_(x)
        return self.total.view(4) * 2

    def calls(self):
        return [(torch.randn(2, 2),) for _ in range(3)]


class LanguageCache(nn.Module):
    """With the operators of ExecuTorch's language models."""

    shapes = ({1: (COUNT := Dim("count", max=4))}, {1: COUNT}, {1: COUNT}, None)

    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(1, 8, 2, 8))
        self.register_buffer("values", torch.zeros(1, 8, 2, 8))

    def forward(self, q, k, v, position):
        start = position[0].item()
        torch._check(start >= 0)
        torch.ops.llama.update_cache(k, self.keys, start), torch.ops.llama.update_cache(v, self.values, start)
        return torch.ops.llama.custom_sdpa(q, self.keys, self.values, start, None, 0.0, True)

    def calls(self):
        steps = [(3, 0), (1, 3), (2, 4)]
        return [(*(torch.randn(1, n, heads, 8) for heads in (4, 2, 2)), torch.tensor([at])) for n, at in steps]


class Function(nn.Module):
    """A module from a function of some layers and its inputs. A size of None is dynamic, from 4 to 12."""

    def __init__(self, function, *shapes, scale=1, **layers):
        super().__init__()
        self.function, self.sizes, self.scale, self.layers = function, shapes, scale, nn.ModuleDict(layers)
        length = Dim("length", min=4, max=12)
        axes = [{axis: length for axis, size in enumerate(shape) if size is None} for shape in shapes]
        self.shapes = (tuple(axes),) if any(axes) else None

    def forward(self, *inputs):
        return self.function(*inputs, **dict(self.layers.items()))

    def calls(self):
        lengths = (7, 4, 12) if self.shapes else (0,)
        return [tuple(self.scale * torch.randn([size or n for size in shape]) for shape in self.sizes) for n in lengths]


def xnnpack_nodes():
    """Every kind of node that the exporter writes for floats."""

    def nodes(x, y, up, grouped, prelu):
        positive = x.abs() + 0.5
        unary = [x.ceil(), x.floor(), -x, x.sigmoid(), x.tanh(), x.exp(), x.sin(), x.cos(), x.square(), x.clone()]
        unary += [positive.sqrt(), positive.rsqrt(), positive.log(), F.hardswish(x), F.elu(x, 0.5), F.gelu(x)]
        unary += [F.gelu(x, approximate="tanh"), F.leaky_relu(x, 0.2), x.clamp(-0.3, 0.4), x.softmax(-1), prelu(x)]
        binary = [x - y, x * y, y / positive, torch.minimum(x, y), torch.maximum(x, y)]
        joined = [torch.cat([x, y, x + y, x * x, y * y][:count], count % 4) for count in (2, 3, 4, 5)]
        pooled = [F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), F.max_pool2d(x, 2, ceil_mode=True)]
        pooled += [x.amax(2, keepdim=True), *x.max(3, keepdim=True), x.mean((2, 3), keepdim=True)]
        resized = [F.interpolate(x, (7, 4), mode="bilinear", align_corners=corners) for corners in (False, True)]
        moved = [F.pad(x, (1, 0, 0, 2), value=0.5), x[:, 1:3, :, 2:], x.permute(0, 2, 3, 1).reshape(5, -1)]
        return [*unary, *binary, *joined, *pooled, *resized, *moved, up(x), grouped(x), x[0] @ y[0].transpose(1, 2)]

    layers = {
        "up": nn.ConvTranspose2d(4, 6, 3, 2, 1, groups=2),
        "grouped": nn.Conv2d(4, 8, (1, 3), groups=4, dilation=2),
    }
    return Function(nodes, (1, 4, 5, 6), (1, 4, 5, 6), prelu=nn.PReLU(4), **layers)


def kernels():
    """Portable kernels that ExecuTorch's operator suite leaves out."""

    def results(x, y, groups, instances):
        whole, other, flat = (x * 20).int(), (y * 5).int() | 1, x[0, 0]
        order = x.topk(3, -1).indices
        floats = [torch.atan2(x, y), x.expm1(), torch.fmod(x, y), x % y, x.erf(), x.sign(), x.sinh(), x.atan()]
        floats += [torch.logit(x, 0.1), 1 - x, 2**x, x.clamp(y - 1, y + 1), (x / 0).isinf(), x.log().isnan()]
        floats += [x.half().float(), torch.cdist(x[0], y[0]), x.log_softmax(1), x.tril(1), x.var(-1), x.cumsum(2)]
        wholes = [
            whole % other,
            whole // other,
            torch.fmod(whole, other),
            whole & other,
            ~whole,
            whole >> 2,
            whole << 1,
        ]
        wholes += [(whole * 9).to(torch.int8) * 7, whole.sum(1), (x > y) ^ (x > 0), (x > 1).any(2), whole.amax(0)]
        wholes += [torch.div(whole, other, rounding_mode="trunc"), whole == 3, whole > 2.5, x.prod(-1), *x.min(1)]
        moved = [x.flip(1, 3), x.roll(2, -1), x.repeat(2, 1, 1, 2), flat.diagonal(1), flat.diagonal(-2), *x.unbind(1)]
        moved += [x.unfold(3, 3, 2), F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2), F.pad(x, (2, 1, 1, 0), "reflect")]
        moved += [x.as_strided((3, 2), (5, 2), 1), F.pad(x, (-1, 2)), x.slice_scatter(y[..., :3], 3, 0, 6, 2)]
        indexed = [
            x.gather(3, order),
            x.scatter(3, order, y),
            x.scatter(3, order, 2.0),
            x.scatter_add(3, order // 2, y),
        ]
        indexed += [x[:, order[0, 0, 0] % 4, :, order[0, 0, 1]], x[:, :, order[0, 0, 0] % 4, order[0, 0, 1] - 6]]
        indexed += [x.masked_scatter(x > 0, y), x.select_scatter(y[:, 0], 1, 2), x.topk(2, 2, largest=False).values]
        sampled = [F.grid_sample(x, y[..., :2], align_corners=False), F.interpolate(x, scale_factor=1.7)]
        sampled += [F.interpolate(x, scale_factor=1.7, mode="bilinear"), F.adaptive_avg_pool2d(x, (3, 4))]
        sampled += [*F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True), groups(x), instances(x)]
        return [*floats, *wholes, *moved, *indexed, *sampled]

    layers = {"groups": nn.GroupNorm(2, 4), "instances": nn.InstanceNorm2d(4, affine=True)}
    return Function(results, (1, 4, 4, 6), (1, 4, 4, 6), **layers)


def sizes():
    """Arithmetic on a dynamic size."""

    def results(x, y):
        n = x.shape[1]
        made = [torch.arange(2 * n - 1) - n, torch.full((n, n + 1), 0.5).tril(), x / n, x.view(-1)[1 : n + 1]]
        moved = [torch.cat([x, y.T], 1), x[:, -3:], x[:, 1:], x.repeat(1, 2), x @ y, F.pad(x, (2, 1), "replicate")]
        return [*made, *moved, F.interpolate(x[None, None], scale_factor=2.0), x.mean(1), x[:, -1], n * 3]

    return Function(results, (2, None), (None, 2))


def batches():
    """Only the batch is dynamic, which the file does not say. Other axes become 1, or are indexed by constants."""

    def results(x, tall, edged):
        narrowed = [x[..., 2:] * x[..., 1:2], tall(x).squeeze(2), x * F.avg_pool2d(x, (4, 6)).sigmoid()]
        return [*narrowed, x[:, 1:2].expand(-1, 5, -1, -1), edged(x), (x * 9 - 20).clamp(min=-60).sigmoid().log()]

    layers = {"tall": nn.Conv2d(3, 2, (4, 1)), "edged": nn.Conv2d(3, 2, 3, padding=1, padding_mode="replicate")}
    return Function(results, (None, 3, 4, 6), **layers)


def scores():
    """With a top-k, and outputs that do not follow it."""

    def results(x, layer):
        chances = layer(x).softmax(-1)
        return [chances, *chances[0].topk(4)]

    return Function(results, (1, 6), layer=nn.Linear(6, 12))


def convolution():
    return Function(lambda x, layer: layer(x).relu(), (1, 3, 4, 5), layer=nn.Conv2d(3, 2, 2, padding=1))


def counted():
    """Sizes that depend on values."""
    return Function(lambda x: [(x > 0).nonzero(), x.masked_select(x < 0) * 2], (3, 4))


def overflowing():
    """In float16, the squares in its normalisation and the cubes in its GELU would overflow."""

    def results(x, norm):
        return norm(x * 3000), F.gelu(x * 100 - 400, approximate="tanh") + F.gelu(x * 100 - 400) + x

    return Function(results, (2, 16), norm=nn.LayerNorm(16))


class Pose(nn.Module):
    """With the outputs of the pose bundle, for 5 rows."""

    def __init__(self):
        super().__init__()
        self.head = nn.Conv2d(3, 56, 2, 2)

    def forward(self, image):
        cells = self.head(image)[0].flatten(1).T
        scores, best = cells[:, 4].sigmoid().topk(5)
        return cells[best, :4], scores, cells[best, 5:].view(5, 17, 3)


class Detector(nn.Module):
    """As the pose bundle is built: two grids, three branches on each, and the 6 best cells."""

    def __init__(self):
        super().__init__()

        def layer(inputs, outputs, stride=1):
            return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.SiLU())

        self.stages = nn.ModuleList(
            [nn.Sequential(nn.Conv2d(3, 4, 4, 4), layer(4, 4, 2), layer(4, 4, 2)), layer(4, 4, 2)]
        )
        self.branches = nn.ModuleList(nn.Sequential(layer(4, 4), nn.Conv2d(4, width, 1)) for width in (4, 1, 51) * 2)
        for one in self.modules():
            if isinstance(one, nn.Conv2d):
                nn.init.kaiming_normal_(one.weight)

    def forward(self, x):
        found = []
        for level, stage in enumerate(self.stages):
            x, stride = stage(x), 16 << level
            sides, score, points = (one(x)[0].flatten(1).T for one in self.branches[3 * level : 3 * level + 3])
            centres = torch.cartesian_prod(torch.arange(x.shape[2]), torch.arange(x.shape[3])).flip(1) + 0.5
            box, points = torch.cat([centres - sides[:, :2], centres + sides[:, 2:]], 1), points.reshape(-1, 17, 3)
            points = torch.cat([(points[..., :2] + centres[:, None]) * stride, points[..., 2:].sigmoid()], 2)
            found.append((box * stride, score[:, 0].sigmoid(), points))
        boxes, scores, keypoints = map(torch.cat, zip(*found, strict=True))
        scores, best = scores.topk(6)
        return boxes[best], scores, keypoints[best]
