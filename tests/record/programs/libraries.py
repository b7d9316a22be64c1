"""Hugging Face and Lightning, on tiny models. The folders that they write are the test's own."""

import os
import pickle

os.environ["HF_HUB_OFFLINE"] = "1"

import lightning
import torch
import transformers
from lightning.pytorch.profilers import PyTorchProfiler
from scenarios import scenario
from torch import nn
from torch.utils.data import DataLoader

import opclock.huggingface
import opclock.lightning

torch.set_num_threads(1)
PROMPT = torch.arange(1, 15).reshape(2, 7)


def language_model():
    torch.manual_seed(0)
    sizes = {"n_layer": 2, "n_head": 2, "n_embd": 16, "n_positions": 32, "vocab_size": 50}
    config = transformers.GPT2Config(**sizes, bos_token_id=None, eos_token_id=None)
    return transformers.GPT2LMHeadModel(config)


def generate(model, tokens=6):
    return model.generate(PROMPT, max_new_tokens=tokens, do_sample=True, pad_token_id=0).tolist()


@scenario
def trainer(logdir):
    def losses(*callbacks):
        model = language_model()
        data = [{"input_ids": row, "labels": row} for row in torch.randint(50, (36, 8))]
        settings = transformers.TrainingArguments(
            f"{logdir}-output",
            per_device_train_batch_size=2,
            gradient_accumulation_steps=3,
            num_train_epochs=1,
            eval_strategy="steps",
            eval_steps=3,
            logging_steps=1,
            save_strategy="no",
            report_to=[],
            use_cpu=True,
        )
        fitted = transformers.Trainer(
            model, settings, train_dataset=data, eval_dataset=data[:4], callbacks=list(callbacks)
        )
        fitted.train()
        return [entry["loss"] for entry in fitted.state.log_history if "loss" in entry]

    return [losses(), losses(opclock.huggingface.Callback(logdir, (1, 4)))]


@scenario
def generation(logdir):
    expected = generate(language_model().eval())
    model = language_model().eval()
    with opclock.huggingface.profile_generate(logdir, model):
        tokens = generate(model)
    return [
        expected,
        tokens,
        sorted({"generate", "prepare_inputs_for_generation"} & {*vars(model)}),
    ]


@scenario
def encoder_and_decoder(logdir):
    sizes = {"vocab_size": 50, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1}
    config = transformers.T5Config(**sizes, decoder_start_token_id=0, eos_token_id=None)
    model = transformers.T5ForConditionalGeneration(config).eval()
    with opclock.huggingface.profile_generate(logdir, model, (3, 5)):
        generate(model, 3)
        generate(model, 3)


@scenario
def unmarked_generation(logdir):
    model = language_model().eval()
    with torch.profiler.profile(record_shapes=True) as profiler:
        generate(model, 8)
    os.makedirs(logdir)
    profiler.export_chrome_trace(f"{logdir}/trace.json")


class Autoencoder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(8, 4), nn.ReLU())
        self.decoder = nn.Sequential(nn.Linear(4, 8))
        self.losses = []

    def training_step(self, batch):
        loss = (self.decoder(self.encoder(batch)) - batch).square().mean()
        self.losses.append(loss.item())
        return loss

    def validation_step(self, batch):
        self.encoder(batch)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def fit(logdir, **settings):
    torch.manual_seed(0)
    model, data = Autoencoder(), DataLoader(torch.randn(12, 8), batch_size=2)
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    lightning.Trainer(max_epochs=2, default_root_dir=logdir, **quiet, **settings).fit(
        model, data, data
    )
    return model.losses


@scenario
def lightning_fit(logdir):
    # As a spawned rank would get it.
    callback = pickle.loads(pickle.dumps(opclock.lightning.Callback(logdir, (1, 4))))
    return [fit(logdir, accumulate_grad_batches=2, callbacks=own) for own in ([], [callback])]


@scenario
def lightning_profiler(logdir):
    fit(logdir, profiler=PyTorchProfiler(logdir, "profile"), limit_val_batches=0)


@scenario
def compiled(logdir):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder, self.head = nn.Sequential(nn.Linear(8, 8)), nn.Linear(8, 1)

        def forward(self, inputs):
            return self.head(self.encoder(inputs))

    model = Net()
    model.encoder = torch.compile(model.encoder, backend="eager")
    whole = torch.compile(Net(), backend="eager")
    for name, called in {"part": model, "whole": whole}.items():
        with opclock.Writer(f"{logdir}/{name}", (1, 2)) as writer:
            for number in range(4):
                with writer.step(number):
                    called(torch.ones(2, 8))
