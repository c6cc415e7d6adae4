"""K3's text model in plain PyTorch, for whole windows at a time. Parameters carry the release's names."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

VOCABULARY, HIDDEN, LAYERS, BLOCK_LAYERS, MLA_LAYERS = 4096, 192, 6, 2, (3, 5)
HEADS, HEAD_DIM, TAPS, LOG_DECAY_BOUND, Q_RANK, KV_RANK = 4, 32, 4, -5.0, 96, 64
EXPERTS, EXPERTS_PER_TOKEN, LATENT, EXPERT_WIDTH, DENSE_WIDTH = 64, 4, 96, 96, 384
GATE_CAP, UP_CAP, EPS = 4.0, 25.0, 1e-5
WIDTH = HEADS * HEAD_DIM
DROPOUT = 0.15
# Half a chunk decays by at most exp(-80), whose inverse float32 still holds.
CHUNK = 32


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


def situ(gate: Tensor, up: Tensor) -> Tensor:
    return GATE_CAP * torch.tanh(gate / GATE_CAP) * torch.sigmoid(gate) * UP_CAP * torch.tanh(up / UP_CAP)


def mxfp4(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Blocks of 32 values from 0, 0.5, 1, 1.5, 2, 3, 4, 6 and their negatives, and each block's power of two."""
    blocks = weight.unflatten(-1, (-1, 32))
    exponent = (blocks.abs().amax(-1, keepdim=True).clamp_min(1e-30) / 6).log2().ceil()
    scaled = blocks / exponent.exp2()
    step = torch.where(scaled.abs() < 2, 0.5, torch.where(scaled.abs() < 4, 1.0, 2.0))
    return (scaled / step).round() * step, exponent


@torch.compile(dynamic=False, disable=not torch.cuda.is_available())
def all_experts(z: Tensor, shares: Tensor, weights: Tensor) -> Tensor:
    """Runs every expert on every token, which at this size beats sorting. Gradients pass straight through rounding."""
    values, exponent = mxfp4(weights.detach())
    w1, w2, w3 = (values * exponent.exp2()).flatten(-2) + (weights - weights.detach())
    gate, up = (F.linear(z, w.flatten(0, 1)).unflatten(-1, (EXPERTS, -1)) for w in (w1, w3))
    return (situ(gate, up) * shares[..., None]).flatten(-2) @ w2.mT.flatten(0, 1)


def delta_rule(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor) -> Tensor:
    """KDA's recurrence over [sequences, chunks, CHUNK, channels]: matrix products within a chunk, a loop across."""
    total = log_decay.cumsum(-2)
    centred = total - total[:, :, CHUNK // 2 - 1, None]
    rise, keys = centred.exp(), (k * (-centred).exp()).mT
    overlap = ((k * beta * rise) @ keys).tril(-1)
    # Inverts 1 + overlap in diagonal blocks of doubling size.
    index = torch.arange(CHUNK, device=q.device)
    distance = index[:, None] ^ index
    inverse = (distance == 0).float() - overlap * (distance == 1)
    for level in range(1, CHUNK.bit_length() - 1):
        inverse = inverse - inverse @ (overlap * (distance >> level == 1)) @ inverse
    decay = total.exp()
    written, erased = inverse @ (v * beta), inverse @ (k * beta * decay)
    carried = (k * (total[:, :, -1:] - total).exp()).mT
    keep, add = torch.diag_embed(decay[:, :, -1]) - carried @ erased, carried @ written
    states = [torch.zeros_like(add[:, 0])]
    for kept, added in zip(keep.unbind(1)[:-1], add.unbind(1)[:-1], strict=True):
        states.append(torch.baddbmm(added, kept, states[-1]))
    state = torch.stack(states, 1)
    return (q * decay) @ state + ((q * rise) @ keys).tril() @ (written - erased @ state)


class Norm(nn.RMSNorm):
    def __init__(self, width: int, eps: float = EPS) -> None:
        super().__init__(width, eps)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.float())


class Kda(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.g_proj = (linear(HIDDEN, WIDTH) for _ in range(4))
        self.q_conv1d, self.k_conv1d, self.v_conv1d = (
            nn.Conv1d(WIDTH, WIDTH, TAPS, padding=TAPS - 1, groups=WIDTH, bias=False) for _ in range(3)
        )
        self.f_a_proj, self.f_b_proj = linear(HIDDEN, HEAD_DIM), linear(HEAD_DIM, WIDTH)
        self.b_proj, self.o_proj, self.o_norm = linear(HIDDEN, HEADS), linear(WIDTH, HIDDEN), Norm(HEAD_DIM)
        self.A_log = nn.Parameter(torch.zeros(HEAD_DIM))  # One a head, then zeros, as in the release.
        self.dt_bias = nn.Parameter(torch.empty(WIDTH).uniform_(-7, -2))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, _ = x.shape

        def chunks(t: Tensor) -> Tensor:
            by_head = t.float().unflatten(-1, (HEADS, -1)).transpose(1, 2).contiguous()
            return by_head.view(batch * HEADS, length // CHUNK, CHUNK, -1)

        pairs = (self.q_proj, self.q_conv1d), (self.k_proj, self.k_conv1d), (self.v_proj, self.v_conv1d)
        q, k, v = (chunks(F.silu(conv(proj(x).mT)[..., :length].mT)) for proj, conv in pairs)
        q, k = (t * (t.square().sum(-1, keepdim=True) + 1e-6).rsqrt() for t in (q, k))
        rate = self.A_log[:HEADS, None].exp().expand(-1, HEAD_DIM).flatten()
        log_decay = chunks(LOG_DECAY_BOUND * torch.sigmoid(rate * (self.f_b_proj(self.f_a_proj(x)) + self.dt_bias)))
        beta = chunks(self.b_proj(x)).sigmoid()
        with torch.autocast(x.device.type, enabled=False):
            o = delta_rule(q * HEAD_DIM**-0.5, k, v, log_decay, beta)
        o = self.o_norm(o).view(batch, HEADS, length, -1).transpose(1, 2).flatten(2)
        return self.o_proj(o * self.g_proj(x).sigmoid())


class Mla(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_a_proj, self.q_b_proj = linear(HIDDEN, Q_RANK), linear(Q_RANK, 2 * WIDTH)
        self.kv_a_proj_with_mqa, self.kv_b_proj = linear(HIDDEN, KV_RANK + HEAD_DIM), linear(KV_RANK, 2 * WIDTH)
        self.q_a_layernorm, self.kv_a_layernorm = Norm(Q_RANK, 1e-6), Norm(KV_RANK, 1e-6)
        self.g_proj, self.o_proj = linear(HIDDEN, WIDTH), linear(WIDTH, HIDDEN)

    def forward(self, x: Tensor) -> Tensor:
        q = self.q_b_proj(self.q_a_layernorm(self.q_a_proj(x))).unflatten(-1, (HEADS, -1))
        latent, shared = self.kv_a_proj_with_mqa(x).split([KV_RANK, HEAD_DIM], -1)
        k, v = self.kv_b_proj(self.kv_a_layernorm(latent)).unflatten(-1, (HEADS, -1)).chunk(2, -1)
        k = torch.cat([k, shared[:, :, None].expand_as(k)], -1)
        o = F.scaled_dot_product_attention(*(t.transpose(1, 2).contiguous() for t in (q, k, v)), is_causal=True)
        return self.o_proj(o.transpose(1, 2).flatten(2) * self.g_proj(x).sigmoid())


class Mlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate_proj, self.up_proj = linear(HIDDEN, width), linear(HIDDEN, width)
        self.down_proj = linear(width, HIDDEN)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(situ(self.gate_proj(x), self.up_proj(x)))


class Moe(nn.Module):
    load: Tensor  # Each expert's tokens in the last batch, as a multiple of an even share.
    imbalance: Tensor  # A loss against experts that serve only one kind of text, which the bias cannot see.

    def __init__(self) -> None:
        super().__init__()
        self.gate = linear(HIDDEN, EXPERTS)
        self.gate.register_buffer("e_score_correction_bias", torch.zeros(EXPERTS))
        self.routed_expert_down_proj, self.routed_expert_up_proj = linear(HIDDEN, LATENT), linear(LATENT, HIDDEN)
        self.routed_expert_norm, self.shared_experts = Norm(LATENT), Mlp(EXPERT_WIDTH)
        # w1, w2 and w3 stack because the experts are square.
        self.experts = nn.Parameter(torch.randn(3, EXPERTS, EXPERT_WIDTH, LATENT) * LATENT**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            scores = self.gate(x).sigmoid()
        ids = (scores + self.gate.e_score_correction_bias).topk(EXPERTS_PER_TOKEN).indices
        chosen = torch.zeros_like(scores).scatter_(-1, ids, 1.0)
        load = chosen.mean(1) * (EXPERTS / EXPERTS_PER_TOKEN)
        self.load, self.imbalance = load.mean(0), (load * F.normalize(scores, 1, -1).mean(1)).sum(-1).mean()
        y = all_experts(self.routed_expert_down_proj(x), F.normalize(scores * chosen, 1, -1), self.experts)
        return self.routed_expert_up_proj(self.routed_expert_norm(y)) + self.shared_experts(x)


def mix(values: list[Tensor], norm: Norm, proj: nn.Linear) -> Tensor:
    stacked = torch.stack(values)
    scores = (norm(stacked) * proj.weight[0]).sum(-1, keepdim=True)
    return (scores.softmax(0) * stacked).sum(0)


class Layer(nn.Module):
    def __init__(self, index: int) -> None:
        super().__init__()
        self.starts_block = index % BLOCK_LAYERS == 0
        self.input_layernorm, self.post_attention_layernorm = Norm(HIDDEN), Norm(HIDDEN)
        self.self_attention_res_norm, self.self_attention_res_proj = Norm(HIDDEN), linear(HIDDEN, 1)
        self.mlp_res_norm, self.mlp_res_proj = Norm(HIDDEN), linear(HIDDEN, 1)
        self.self_attn = Mla() if index in MLA_LAYERS else Kda()
        self.mlp: Any = None if index else Mlp(DENSE_WIDTH)
        self.block_sparse_moe: Any = Moe() if index else None

    def forward(self, blocks: list[Tensor], p: Tensor) -> Tensor:
        h = mix([*blocks, p], self.self_attention_res_norm, self.self_attention_res_proj)
        if self.starts_block:
            blocks.append(p)
            p = torch.zeros_like(p)
        p = p + F.dropout(self.self_attn(self.input_layernorm(h)), DROPOUT, self.training)
        x = self.post_attention_layernorm(mix([*blocks, p], self.mlp_res_norm, self.mlp_res_proj))
        return p + F.dropout((self.mlp or self.block_sparse_moe)(x), DROPOUT, self.training)


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed_tokens, self.lm_head = nn.Embedding(VOCABULARY, HIDDEN), linear(HIDDEN, VOCABULARY)
        self.layers = nn.ModuleList(Layer(index) for index in range(LAYERS))
        self.output_attn_res_norm, self.output_attn_res_proj, self.norm = Norm(HIDDEN), linear(HIDDEN, 1), Norm(HIDDEN)
        nn.init.normal_(self.embed_tokens.weight, std=0.3)
        for name, parameter in self.named_parameters():
            if name.endswith("res_proj.weight"):
                nn.init.zeros_(parameter)

    def forward(self, ids: Tensor) -> Tensor:
        """Logits for [windows, tokens], where the tokens are whole chunks."""
        blocks: list[Tensor] = []
        p = F.dropout(self.embed_tokens(ids), DROPOUT, self.training)
        for layer in self.layers:
            p = layer(blocks, p)
        return self.lm_head(self.norm(mix([*blocks, p], self.output_attn_res_norm, self.output_attn_res_proj)))

    def moes(self) -> list[Moe]:
        return [layer.block_sparse_moe for layer in self.layers[1:]]
