"""clearhead_watch and `clearhead diagnose`, against real PyTorch. check.sh runs these tests."""

import copy
import functools
import json
import math
import os
import pickle
import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path

import clearhead_watch
import torch
import transformers
from clearhead_watch import Callback, Watch
from torch import nn
from torch.nn import functional as F
from torch.utils import checkpoint

IDS = torch.randint(1, 64, (4, 12), generator=torch.Generator().manual_seed(0))


def clearhead(*words):
    command = [os.environ["CLEARHEAD"], *map(str, words), "--json"]
    return json.loads(subprocess.check_output(command))


def language_model(family="llama", attention="sdpa", **options):
    """Its large weights give logits of several units, so that heads differ."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 64}
    sizes |= {"intermediate_size": 32, "initializer_range": 0.3, "pad_token_id": None}
    sizes |= {"bos_token_id": 0, "eos_token_id": 0, "use_cache": False}
    if family not in ("gpt2", "gpt_neox"):
        sizes |= {"num_key_value_heads": 2, "head_dim": 8}
    config = transformers.AutoConfig.for_model(family, **sizes | options)
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)


class Function(nn.Module):
    def __init__(self, function, **modules):
        super().__init__()
        self.function, self.weight = function, nn.Parameter(torch.ones(()))
        self.parts = nn.ModuleDict(modules)

    def forward(self, *args, **kwargs):
        return self.weight * self.function(*args, **kwargs)


def by_definition(logits):
    """The max logit and the mean entropy of each head, in f64."""
    entropy = torch.special.entr(logits.double().softmax(-1)).sum(-1)
    return {
        "max_logit": [logits.amax((0, 2, 3)).tolist()],
        "entropy": [entropy.mean((0, 2)).tolist()],
    }


class Case(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(warnings.catch_warnings())
        warnings.filterwarnings("error", "clearhead_watch")
        self.count = 0

    def new_folder(self):
        self.count += 1
        return self.scratch / str(self.count)

    def rows(self, folder):
        return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]

    def measure(self, model, *args, **kwargs):
        folder = self.new_folder()
        with Watch(model, folder) as watch:
            model(*args, **kwargs)
            watch.step(0.0, 0.0)
        return self.rows(folder)[0]

    def assert_same_heads(self, found, expected, tolerance=1e-4):
        errors = []
        for name in ("max_logit", "entropy"):
            a, b = (torch.tensor(x[name], dtype=torch.float64) for x in (found, expected))
            torch.testing.assert_close(a, b, atol=tolerance, rtol=0)
            errors.append((a - b).abs().max().item())
        return max(errors)


class Measuring(Case):
    def test_agrees_with_inspect(self):
        capped = {"attn_logit_softcapping": 5.0, "query_pre_attn_scalar": 3, "sliding_window": 5}
        cases = [
            (family, attention, {})
            for family in ("llama", "gpt2", "qwen3", "gpt_neox")
            for attention in ("sdpa", "eager")
        ] + [("gemma2", "eager", capped), ("mistral", "sdpa", {"sliding_window": 5})]
        worst = 0
        for family, attention, options in cases:
            with self.subTest(family=family, attention=attention):
                model, folder = language_model(family, attention, **options), self.new_folder()
                model.eval().save_pretrained(folder)
                expected = clearhead(
                    "inspect", folder, "--ids", ",".join(map(str, IDS[0].tolist()))
                )
                worst = max(
                    worst, self.assert_same_heads(self.measure(model, IDS[:1]), expected, 1e-3)
                )
        print(f"The largest difference from inspect is {worst:.1e}.", file=sys.__stderr__)

    def test_masks_scales_and_grouped_queries_in_several_blocks(self):
        torch.manual_seed(0)
        for queries, keys in ((300, 300), (300, 290), (290, 300)):
            q, k = 2 * torch.randn(2, 4, queries, 8), torch.randn(2, 2, keys, 8)
            products = q @ k.repeat_interleave(2, 1).mT
            bias, allowed = torch.randn(4, queries, keys), torch.rand(queries, keys) < 0.5
            future = torch.ones(queries, keys).triu(1).bool()
            for options, logits in (
                ({"scale": 0.7}, 0.7 * products),
                ({"is_causal": True}, (products / 8**0.5).masked_fill(future, -math.inf)),
                ({"attn_mask": bias}, products / 8**0.5 + bias),
                ({"attn_mask": allowed}, (products / 8**0.5).masked_fill(~allowed, -math.inf)),
            ):
                with self.subTest(queries=queries, keys=keys, options=list(options)):
                    fused = Function(F.scaled_dot_product_attention)
                    found = self.measure(fused, q, k, k, enable_gqa=True, **options)
                    self.assert_same_heads(found, by_definition(logits))

    def test_padding_on_either_side_is_left_out(self):
        mask = torch.tensor([[0, 0, 0] + [1] * 7 + [0, 0]])
        for attention in ("sdpa", "eager"):
            model = language_model(attention=attention)
            padded = self.measure(model, IDS[:1], attention_mask=mask)
            self.assert_same_heads(padded, self.measure(model, IDS[:1, 3:10]))

    def test_a_softmax_written_by_hand(self):
        logits = 5 * torch.randn(2, 3, 6, 6)
        shifted = Function(lambda x: torch.softmax(x - x.amax(-1, keepdim=True), -1))
        self.assert_same_heads(self.measure(shifted, logits), by_definition(logits))
        one_head = Function(nn.Softmax(-1))
        self.assert_same_heads(self.measure(one_head, logits[:, 0]), by_definition(logits[:, :1]))

    def test_multihead_attention(self):
        attention, x = (
            nn.MultiheadAttention(8, 2, bias=False, batch_first=True),
            torch.randn(3, 5, 8),
        )
        q, k, _ = F.linear(x, attention.in_proj_weight).view(3, 5, 3, 2, 4).permute(2, 0, 3, 1, 4)
        for need_weights in (True, False):
            found = self.measure(attention, x, x, x, need_weights=need_weights)
            self.assert_same_heads(found, by_definition(q @ k.mT / 2))

    def test_accumulated_batches_count_and_validation_does_not(self):
        model, folder = language_model(), self.new_folder()
        with Watch(model, folder) as watch:
            with torch.no_grad():
                model(IDS.flip(1))
            for part in (IDS[:1], IDS[1:]):
                model(part, labels=part).loss.backward()
            watch.step(1.0)
        row = self.rows(folder)[0]
        self.assert_same_heads(row, self.measure(model, IDS))
        norm = nn.utils.clip_grad_norm_(model.parameters(), 1).item()
        self.assertAlmostEqual(row["grad_norm"], norm, places=5)

    def test_autocast_gives_nearly_the_same(self):
        for attention in ("sdpa", "eager"):
            model = language_model(attention=attention, num_hidden_layers=1)
            with torch.autocast("cpu", torch.bfloat16):
                found = self.measure(model, IDS)
            self.assert_same_heads(found, self.measure(model, IDS), 0.1)

    def test_says_when_it_cannot_see(self):
        router = Function(lambda x: x.softmax(-1))
        with self.assertWarnsRegex(RuntimeWarning, "cannot see this model's attention.*Flash"):
            self.assertEqual(
                self.measure(router, torch.ones(2, 5, 3)), {"loss": 0, "grad_norm": 0, "step": 1}
            )
        with Watch(router, self.new_folder()) as watch:
            router.forward(torch.ones(2, 2, 2, 2))
            with self.assertWarnsRegex(RuntimeWarning, "not model.forward"):
                watch.step(0.0, 0.0)


class Training(Case):
    def assert_unchanged(self, make_model, loss_of, layers):
        """Trains with and without a Watch, and compares every weight, buffer and random bit."""
        states, folder = [], self.new_folder()
        for is_watched in (False, True):
            torch.manual_seed(1)
            model = make_model()
            optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
            watch = Watch(model, folder, every=3) if is_watched else None
            for _ in range(4):
                loss = loss_of(model)
                loss.backward()
                if watch:
                    watch.step(loss)
                optimizer.step()
                optimizer.zero_grad()
            states.append({**model.state_dict(), "random": torch.get_rng_state()})
        watch.close()
        torch.testing.assert_close(*states, atol=0, rtol=0)
        seen = {row["step"]: len(row["entropy"]) for row in self.rows(folder) if "entropy" in row}
        self.assertEqual(seen, {1: layers, 3: layers})

    def test_no_bit_changes_with_dropout_autocast_or_checkpointing(self):
        matmuls = [torch.ops.aten.bmm.default, torch.ops.aten.mm.default]
        selective = functools.partial(checkpoint.create_selective_checkpoint_contexts, matmuls)

        def make(attention, recompute):
            model = language_model(attention=attention, attention_dropout=0.1)
            if recompute:
                model.gradient_checkpointing_enable(gradient_checkpointing_kwargs=recompute)
            return model

        def loss_of(model, is_mixed):
            with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed):
                return model(IDS, labels=IDS).loss

        for attention in ("sdpa", "eager"):
            for is_mixed, recompute in (
                (False, None),
                (True, {"use_reentrant": False}),
                (False, {"use_reentrant": True}),
                (False, {"use_reentrant": False, "context_fn": selective}),
            ):
                with self.subTest(attention=attention, is_mixed=is_mixed, recompute=recompute):
                    self.assert_unchanged(
                        functools.partial(make, attention, recompute),
                        functools.partial(loss_of, is_mixed=is_mixed),
                        layers=2,
                    )

    def test_no_bit_changes_in_pytorchs_own_layers_frozen_or_compiled(self):
        def make(is_frozen=False):
            layers = [nn.TransformerEncoderLayer(8, 2, 8, batch_first=True) for _ in range(2)]
            layers[0].train(not is_frozen).requires_grad_(not is_frozen)
            return nn.Sequential(*layers, nn.BatchNorm1d(5))

        def loss_of(model, is_mixed=False):
            with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed):
                return model(torch.randn(3, 5, 8)).float().exp().mean()

        def compiled():
            return torch.compile(make(), backend="eager", fullgraph=True)

        self.assert_unchanged(make, loss_of, layers=2)
        self.assert_unchanged(lambda: make(True), loss_of, layers=2)
        self.assert_unchanged(lambda: make(True), lambda model: loss_of(model, True), layers=2)
        self.assert_unchanged(compiled, loss_of, layers=2)

    def test_a_model_that_is_compiled_afterwards_trains_and_is_reported_as_unseen(self):
        model = nn.TransformerEncoderLayer(8, 2, 8)
        with Watch(model, self.new_folder()) as watch:
            loss = torch.compile(model, backend="eager", fullgraph=True)(torch.ones(3, 8)).sum()
            loss.backward()
            with self.assertWarnsRegex(RuntimeWarning, "give Watch the module that it returns"):
                watch.step(loss)

    def test_a_copy_of_the_model_is_not_watched(self):
        model, folder = language_model(), self.new_folder()
        with Watch(model, folder) as watch:
            for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
                other(IDS.flip(1))
            with self.assertRaises(IndexError):
                model(IDS + 1000)
            self.assertFalse(torch.overrides.has_torch_function([IDS]))
            model(IDS)
            watch.step(0.0, 0.0)
        self.assert_same_heads(self.rows(folder)[0], self.measure(model, IDS))

    def test_a_restart_loses_nothing_and_another_programs_run_is_refused(self):
        model, folder = language_model(), self.new_folder()
        for start, loss in ((0, math.nan), (2, 1.0)):
            with Watch(model, folder, start=start) as watch:
                for step in range(4):
                    model(IDS)
                    watch.step(loss if step == 3 else 1.0, 1.0)
            with (folder / "metrics.jsonl").open("a") as file:
                file.write('{"loss": 1.')
        self.assertIn('"loss": null', (folder / "metrics.jsonl").read_text())
        run = clearhead("diagnose", folder)["runs"][0]
        self.assertEqual((run["steps"], run["diagnosis"]), (6, []))
        self.assertIn("from step 4 to step 3", " ".join(run["notes"]))
        (folder / "run.json").write_text('{"format": 2}')
        self.assertRaises(FileExistsError, Watch, model, folder)

    def test_only_the_first_rank_writes_and_it_does_so_at_exit(self):
        script = """
import sys, torch, clearhead_watch
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", f"file://{sys.argv[2]}/store", rank=rank, world_size=2)
layer = torch.nn.TransformerEncoderLayer(8, 2, 8)
model = torch.nn.parallel.DistributedDataParallel(layer)
watch = clearhead_watch.Watch(model, f"{sys.argv[2]}/run", every=2)
for _ in range(3):
    model(torch.randn(3, 2, 8)).sum().backward()
    watch.step(rank)
torch.distributed.destroy_process_group()
"""
        env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
        commands = [[sys.executable, "-c", script, rank, self.scratch] for rank in "01"]
        ranks = [self.enterContext(subprocess.Popen(command, env=env)) for command in commands]
        for rank in ranks:
            self.addCleanup(rank.kill)
        self.assertEqual([rank.wait(100) for rank in ranks], [0, 0])
        found = [(x["step"], x["loss"], "entropy" in x) for x in self.rows(self.scratch / "run")]
        self.assertEqual(found, [(1, 0, True), (2, 0, True), (3, 0, False)])


class WithTrainer(Case):
    def train(self, folder, callbacks, **options):
        data = [{"input_ids": row, "labels": row} for row in IDS]
        options = {"max_steps": 6, "logging_steps": 1, "save_strategy": "no"} | options
        args = transformers.TrainingArguments(
            str(folder), per_device_train_batch_size=1, use_cpu=True, disable_tqdm=True, **options
        )
        model = language_model(attention_dropout=0.1, initializer_range=0.1)
        trainer = transformers.Trainer(model, args, None, data, data, callbacks=callbacks)
        trainer.train()
        return trainer

    def test_records_each_step_as_the_trainer_would_and_changes_no_bit(self):
        options = {"gradient_accumulation_steps": 2, "gradient_checkpointing": True}
        options |= {"eval_strategy": "steps", "eval_steps": 6}
        plain, folder = self.train(self.new_folder(), [], **options), self.new_folder()
        watched = self.train(folder, [Callback(folder, every=3)], logging_steps=500, **options)
        weights = [trainer.model.state_dict() for trainer in (plain, watched)]
        torch.testing.assert_close(*weights, atol=0, rtol=0)

        rows, history = self.rows(folder), plain.state.log_history
        self.assertEqual([row["step"] for row in rows if "max_logit" in row], [1, 3, 6])
        for ours, theirs in (
            ("loss",) * 2,
            ("grad_norm",) * 2,
            ("lr", "learning_rate"),
            ("val_loss", "eval_loss"),
        ):
            found = torch.tensor([row[ours] for row in rows if ours in row])
            torch.testing.assert_close(
                found, torch.tensor([x[theirs] for x in history if theirs in x])
            )
        layers = json.loads((folder / "run.json").read_text())["attention_layers"]
        self.assertEqual(layers, ["model.layers.0.self_attn", "model.layers.1.self_attn"])
        self.assertIn("max_logit_by_head_1", clearhead("report", folder)["charts"])

    def test_a_trainers_own_files_show_a_collapse_and_the_nan_that_it_hides(self):
        class Damage(transformers.TrainerCallback):
            def on_step_end(self, args, state, control, model, **_):
                if state.global_step == 14:
                    model.model.layers[1].self_attn.q_proj.weight.data *= 1e5
                if state.global_step == 21:
                    model.lm_head.weight.data[0, 0] = math.inf

        folder, own = self.new_folder(), self.new_folder()
        options = {"max_steps": 30, "save_strategy": "steps", "save_steps": 10}
        self.train(folder, [Damage(), Callback(own, 5)], report_to="tensorboard", **options)
        zero = "Loss stuck at zero: the loss is exactly 0 from step 22"
        for path in (folder, folder / "checkpoint-30/trainer_state.json", folder / "runs"):
            self.assertIn(zero, " ".join(clearhead("diagnose", path)["diagnosis"]))

        joined = " ".join(clearhead("diagnose", folder, "--ids", "1,2,3,4,5,6")["diagnosis"])
        self.assertRegex(joined, "Attention collapse: .* in layer 1, head .*, at step 20")
        self.assertIn("After that, at step 30, attention is not finite", joined)
        watched = " ".join(clearhead("diagnose", own, "--ids", "1,2,3")["diagnosis"])
        self.assertIn("blew up at step 22, and stopped being finite", watched)
        self.assertRegex(watched, r"in model.layers.1.self_attn, head ., at step 15")
        self.assertNotIn("--", joined + watched)


class Packaging(unittest.TestCase):
    def test_the_installed_file_is_typed_and_needs_only_pytorch(self):
        installed = Path(clearhead_watch.__file__)
        source = Path(__file__).parents[2] / "python/clearhead_watch.py"
        self.assertEqual(installed.read_text(), source.read_text())
        self.assertTrue(installed.with_name("py.typed").exists())
        lines = [line.split() for line in source.read_text().splitlines()]
        imported = {x[1].split(".")[0] for x in lines if x[:1] in (["import"], ["from"])}
        self.assertEqual(imported - sys.stdlib_module_names, {"torch"})
