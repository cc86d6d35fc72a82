"""Writes random kernels, in which uniform, linear and arbitrary values meet all kinds of control.

Every kernel ends and touches only its own memory. Unless it is `racy`, its results do not depend on the schedule.
"""

import random

WORDS_OUT = 48  # for each thread; programs/ptx_runner.c agrees
WORDS_IN = 4096
SHARED_WORDS = 1024
REGISTERS = {"r": ("b32", 10), "d": ("b64", 4), "h": ("b16", 3), "f": ("f32", 5), "g": ("f64", 3), "p": ("pred", 4)}
CONSTANTS = {
    "r": (0, 1, 2, 3, 4, 5, 7, 8, 16, 31, 32, 33, 64, 100, 255, -1, -2, -32, 0x7FFFFFF0, -0x80000000),
    "d": (0, 1, 4, 32, -1, -8, 1 << 32, (1 << 63) - 8),
    "h": (0, 1, 7, 255, 0x7FFF, -1),
    "f": (
        "0f00000000",
        "0f80000000",
        "0f3F800000",
        "0fC0200000",
        "0f7F800000",
        "0fFFC00001",
        "0f00000003",
        "0f4F000000",
    ),
    "g": ("0d0000000000000000", "0d3FF8000000000000", "0dC1E0000000000000", "0d7FF0000000000000"),
}
BLOCKS = ("64 1 1", "32 2 2", "96 1 1", "45 1 1", "16 6 1", "16 3 1", "16 2 2", "8 8 1", "8 5 1", "5 7 2")

# The result and the sources, by class; k is a constant that suits a shift.
OPERATIONS = {
    "rrr": "add.s32 add.s32 sub.s32 mul.lo.s32 mul.hi.s32 mul.hi.u32 div.s32 div.u32 rem.s32 rem.u32 min.s32 max.u32 "
    "and.b32 and.b32 or.b32 xor.b32 shl.b32 shr.u32 shr.s32 mul24.lo.s32 add.sat.s32 "
    "add.f16x2 mul.bf16x2 min.f16x2 max.s16x2 mul24.hi.u32 bmsk.wrap.b32",
    "rrk": "shl.b32 shr.u32 shr.s32 and.b32 or.b32 xor.b32 mul.lo.s32 div.u32 rem.u32 div.s32",
    "rrrr": "mad.lo.s32 mad.hi.u32 shf.l.wrap.b32 shf.r.wrap.b32 shf.r.clamp.b32 prmt.b32 "
    "fma.rn.f16x2 fma.rn.bf16x2 dp4a.s32.u32 sad.s32",
    "rrkk": "bfe.u32 bfe.s32",
    "rrrkk": "bfi.b32",
    "rr": "mov.b32 neg.s32 abs.s32 not.b32 popc.b32 clz.b32 brev.b32 cvt.s32.s8 cvt.u32.u8 cvt.s16.s32 "
    "bfind.u32 bfind.shiftamt.u32",
    "rrrp": "selp.b32",
    "drr": "mul.wide.s32 mul.wide.u32",
    "drrd": "mad.wide.s32",
    "dr": "cvt.s64.s32 cvt.u64.u32",
    "rd": "cvt.u32.u64 popc.b64 clz.b64",
    "ddd": "add.s64 sub.s64 mul.lo.s64 and.b64 or.b64 xor.b64 min.s64 max.u64 div.s64 rem.u64 mul.hi.u64",
    "ddk": "shl.b64 shr.u64 shr.s64",
    "ddr": "shl.b64 shr.s64",
    "dddp": "selp.b64",
    "hr": "cvt.u16.u32",
    "hhh": "add.s16 sub.s16 mul.lo.s16 min.s16 max.u16 and.b16 xor.b16 div.s16 sub.f16 add.bf16",
    "hf": "cvt.rn.f16.f32 cvt.rn.bf16.f32",
    "fh": "cvt.f32.f16",
    "hff": "cvt.rn.satfinite.e4m3x2.f32",
    "hhk": "shl.b16 shr.s16 shr.u16",
    "hh": "abs.s16 not.b16",
    "rh": "cvt.s32.s16 cvt.u32.u16 cvt.rn.f16x2.e5m2x2",
    "rhh": "mul.wide.s16 mul.wide.u16",
    "fff": "add.f32 sub.f32 mul.rn.f32 div.rn.f32 min.f32 max.f32 add.rz.f32 mul.ftz.f32 add.ftz.f32 copysign.f32 "
    "div.approx.ftz.f32 div.full.f32",
    "ffff": "fma.rn.f32 fma.rn.ftz.f32",
    "ff": "mov.f32 neg.f32 abs.f32 sqrt.rn.f32 rcp.rn.f32 rsqrt.approx.f32 "
    "ex2.approx.ftz.f32 cvt.rni.f32.f32 cvt.sat.f32.f32 cvt.rmi.ftz.f32.f32 neg.ftz.f32 tanh.approx.f32",
    "fffp": "selp.f32",
    "fr": "mov.b32 cvt.rn.f32.s32 cvt.rn.f32.u32",
    "fd": "cvt.rn.f32.s64 cvt.rn.f32.u64",
    "rf": "mov.b32 cvt.rzi.s32.f32 cvt.rni.s32.f32 cvt.rmi.u32.f32 cvt.rpi.s32.f32",
    "ggg": "add.f64 sub.f64 mul.rn.f64 div.rn.f64 min.f64 max.f64",
    "gggg": "fma.rn.f64",
    "gg": "neg.f64 abs.f64 sqrt.rn.f64",
    "gf": "cvt.f64.f32",
    "gr": "cvt.rn.f64.s32 cvt.rn.f64.u32",
    "rg": "cvt.rzi.s32.f64 cvt.rzi.u32.f64",
    "prr": "setp.lt.s32 setp.ge.u32 setp.gt.s32 setp.le.u32 setp.eq.s32 setp.ne.b32",
    "prk": "setp.lt.u32 setp.gt.s32",
    "pdd": "setp.lt.s64 setp.ge.u64",
    "phh": "setp.lt.s16 setp.eq.b16",
    "pff": "setp.lt.f32 setp.geu.f32 setp.neu.f32 setp.nan.f32 setp.gt.ftz.f32",
    "pgg": "setp.le.f64 setp.gtu.f64",
    "ppp": "and.pred or.pred xor.pred",
    "pp": "not.pred mov.pred",
}
SPELLINGS = [(opcode, classes) for classes, opcodes in OPERATIONS.items() for opcode in opcodes.split()]
# A kernel that is mostly these runs with the processor flushing subnormals.
FLUSHING = [("add.ftz.f32", "fff"), ("sub.ftz.f32", "fff"), ("mul.ftz.f32", "fff"), ("fma.rn.ftz.f32", "ffff")]
SPECIALS = ("%tid.x", "%tid.x", "%tid.y", "%tid.z", "%ntid.x", "%ctaid.x", "%laneid", "%warpid")
SPECIALS += ("%lanemask_lt", "%lanemask_ge")

PRELUDE = """.version 8.0
.target sm_90
.address_size 64
.func (.param .b32 result) collatz(.param .b32 start);
.func (.param .b32 result) descend(.param .b32 start) {
  .reg .b32 %n, %rest; .reg .pred %p;
  ld.param.b32 %n, [start]; and.b32 %rest, %n, 3; setp.eq.u32 %p, %rest, 0; @%p bra done;
  sub.u32 %rest, %n, 1;
  { .param .b32 argument; .param .b32 inner;
    st.param.b32 [argument], %rest; call (inner), descend, (argument); ld.param.b32 %rest, [inner]; }
  mad.lo.u32 %n, %n, 5, %rest;
done:
  st.param.b32 [result], %n; ret;
}
// Its early return leaves compiled code, and takes the callers with it.
.func (.param .b32 result) halve(.param .b32 start) {
  .reg .b32 %n; .reg .f32 %x; .reg .pred %p;
  ld.param.b32 %n, [start]; st.param.b32 [result], %n; setp.gt.u32 %p, %n, 40; @%p ret;
  mov.b32 %x, %n; mul.f32 %x, %x, 0f3F000000; st.param.f32 [result], %x; ret;
}
.func (.param .b32 result) collatz(.param .b32 start) {
  .reg .b32 %n, %steps, %odd; .reg .pred %p;
  ld.param.b32 %n, [start]; and.b32 %n, %n, 7; mov.b32 %steps, 0;
again:
  setp.le.u32 %p, %n, 1; @%p bra done;
  and.b32 %odd, %n, 1; setp.eq.u32 %p, %odd, 1; @%p mad.lo.u32 %n, %n, 3, 1; @!%p shr.u32 %n, %n, 1;
  add.u32 %steps, %steps, 1; bra again;
done:
  st.param.b32 [result], %steps; ret;
}
"""
START = f"""
  .reg .b32 %rank, %t, %n<8>; .reg .b64 %out, %in, %sums, %a, %b; .reg .pred %q;
  .shared .align 16 .b32 common[{SHARED_WORDS + 16}]; .local .align 16 .b32 own[8];
  mov.u32 %rank, %tid.z; mad.lo.u32 %rank, %rank, %ntid.y, %tid.y; mad.lo.u32 %rank, %rank, %ntid.x, %tid.x;
  mad.lo.u32 %t, %ctaid.x, 128, %rank;
  ld.param.u64 %out, [out]; mad.wide.u32 %out, %t, 4, %out; ld.param.u64 %in, [in]; ld.param.u64 %sums, [sums];
  st.local.v4.b32 [own], {{1, 2, 3, 4}}; st.local.v4.b32 [own+16], {{5, 6, 7, 8}};
  mov.u32 %t, common; mad.lo.u32 %t, %rank, 4, %t; st.shared.b32 [%t], %rank; bar.sync 0;
"""


class Kernel:
    def __init__(self, seed, racy):
        self.random = random.Random(seed)
        self.racy = racy
        self.flushing = seed % 4 == 3
        self.lines = []
        self.labels = 0

    def register(self, kind):
        return f"%{kind}{self.random.randrange(REGISTERS[kind][1])}"

    def operand(self, kind):
        if kind == "k":
            return self.random.choice((0, 1, 2, 3, 4, 5, 8, 15, 16, 31, 32, 63))
        if kind != "p" and self.random.random() < 0.2:
            return self.random.choice(CONSTANTS[kind])
        return self.register(kind)

    def label(self):
        self.labels += 1
        return f"label{self.labels}"

    def guard(self, chance=1.0):
        return f"@{self.random.choice(('', '!'))}{self.register('p')} " if self.random.random() < chance else ""

    def emit(self, *lines):
        self.lines += lines

    def compute(self):
        for _ in range(3 * self.flushing):
            self.operation(FLUSHING)
        self.operation(SPELLINGS)

    def operation(self, spellings):
        opcode, (result, *sources) = self.random.choice(spellings)
        operands = [self.register(result), self.register(sources[0]), *map(self.operand, sources[1:])]
        self.emit(f"{self.guard(0.1)}{opcode} {', '.join(map(str, operands))};")

    def refresh(self):
        """Without this, soon every register would be arbitrary."""
        self.emit(f"mov.u32 {self.register('r')}, {self.random.choice((*SPECIALS, '%rank', self.operand('r')))};")

    def index(self, limit):
        """Leaves an index below `limit` in %t."""
        if self.random.random() < 0.5:
            self.emit(f"and.b32 %t, {self.register('r')}, {limit - 1};")
        else:
            step = self.random.choice([step for step in (0, 1, 1, 1, 2, 3, 9) if step * 128 <= limit] or [0])
            self.emit(f"mul.lo.u32 %t, {self.random.choice(('%rank', '%tid.x', '%tid.y'))}, {step};")

    def data(self):
        """A type, its bytes, and registers for it."""
        words = [f"%r{number}" for number in self.random.sample(range(REGISTERS["r"][1]), 4)]
        choices = [("b32", 4, words[0]), ("f32", 4, self.register("f")), ("b64", 8, self.register("d"))]
        choices += [("s8", 1, words[0]), ("u16", 2, words[0])]
        choices += [(f"v{count}.b32", 4 * count, "{" + ", ".join(words[:count]) + "}") for count in (2, 4)]
        return self.random.choice(choices)

    def load(self):
        kind, size, registers = self.data()
        self.index(WORDS_IN // 8)
        self.emit(f"mad.wide.u32 %a, %t, {size}, %in;")
        for _ in range(self.random.choice((1, 1, 3))):
            space = self.random.choice((".global", ".global", ""))
            self.emit(f"{self.guard(0.3)}ld{space}.{kind} {registers}, [%a+{size * self.random.randrange(4)}];")

    def masked_load(self):
        """The lanes whose guard fails point past the end of the input."""
        kind, size, registers = self.data()
        count = self.random.choice((0, 5, 40))
        self.emit(f"setp.lt.u32 %q, %rank, {count};", f"mad.wide.u32 %a, %rank, {size}, %in;")
        self.emit(f"@%q ld.global.{kind} {registers}, [%a+{4 * WORDS_IN - size * count}];")

    def store(self):
        """Into one of the planes of the output that are kept for this, at a place of the thread's own."""
        kind, size, registers = self.data()
        self.emit("mad.lo.u32 %t, %ctaid.x, 128, %rank;", "ld.param.u64 %a, [out];")
        self.emit(f"xor.b32 %t, %t, {self.random.choice((0, 1, 5)) if self.racy else 0};")
        stride = self.random.choice((size, 16))
        plane = WORDS_OUT - 4 * (1 + stride.bit_length())
        self.emit(
            f"mad.wide.u32 %a, %t, {stride}, %a;",
            f"{self.guard(0.3)}st.global.{kind} [%a+{plane * 1024}], {registers};",
        )

    def local(self):
        for stores in (True, False):
            kind, size, registers = self.data()
            self.index(32 // size)
            space = self.random.choice((".local", ".local", ""))
            self.emit("mov.u64 %a, own;", "" if space else "cvta.local.u64 %a, %a;")
            self.emit(f"mad.wide.u32 %a, %t, {size}, %a;")
            address = f"[own+{size}]" if space and self.random.random() < 0.3 else "[%a]"
            operands = f"{address}, {registers}" if stores else f"{registers}, {address}"
            self.emit(f"{self.guard(0.3)}{'st' if stores else 'ld'}{space}.{kind} {operands};")

    def atomic(self):
        self.index(256)
        self.emit("mad.wide.u32 %a, %t, 4, %sums;")
        result = self.register("r") if self.racy else "%t"
        self.emit(f"{self.guard(0.3)}atom.global.add.u32 {result}, [%a], {self.operand('r')};")

    def shared_address(self):
        """Of a word that the first threads have written."""
        self.index(32)
        self.emit("mov.u32 %n7, common;", "mad.lo.u32 %t, %t, 4, %n7;")

    def race(self):
        self.shared_address()
        value = self.register("r")
        operation = self.random.choice(("add.u32", "min.s32", "max.u32", "xor.b32", "exch.b32"))
        forms = ("st.shared.b32 [%t], {};", "ld.shared.b32 {}, [%t];", "st.volatile.shared.b32 [%t], {};")
        self.emit(self.random.choice((*forms, f"atom.shared.{operation} {{0}}, [%t], {{0}};")).format(value))

    def call(self):
        self.emit("{ .param .b32 argument; .param .b32 result;", f"st.param.b32 [argument], {self.register('r')};")
        first, second = self.random.sample(("collatz", "descend", "halve"), 2)
        if self.random.random() < 0.5:
            self.emit("st.param.b32 [result], 7;", f"{self.guard(0.3)}call (result), {first}, (argument);")
        else:
            prototype = self.label()
            self.emit(f"mov.u64 %a, {first}; mov.u64 %b, {second}; selp.b64 %a, %a, %b, {self.register('p')};")
            self.emit(f"{prototype}: .callprototype (.param .b32 _) _ (.param .b32 _);")
            self.emit(f"call (result), %a, (argument), {prototype};")
        self.emit(f"ld.param.b32 {self.register('r')}, [result]; }}")

    def exchange(self):
        self.emit("bar.sync 0;", "mov.u32 %t, common;", "mad.lo.u32 %t, %rank, 4, %t;")
        self.emit(f"st.shared.b32 [%t], {self.register('r')};", self.random.choice(("bar.sync 0;", "bar.sync 1;")))
        self.shared_address()
        self.emit(f"ld.shared.b32 {self.register('r')}, [%t];")

    def collective(self):
        """Only whole warps shuffle, since a lane that does not exist has no value."""
        skip = self.label()
        self.emit("activemask.b32 %t;", "setp.ne.b32 %q, %t, -1;", f"@%q bra {skip};")
        mode, bounds = self.random.choice((("down", 31), ("up", 0), ("bfly", 31), ("idx", 31), ("idx", 0x181F)))
        lane = self.random.choice((0, 1, 4, 16, self.register("r")))
        self.emit(f"shfl.sync.{mode}.b32 {self.register('r')}, {self.register('r')}, {lane}, {bounds}, -1;")
        self.emit(f"vote.sync.ballot.b32 {self.register('r')}, {self.register('p')}, -1;")
        self.emit(
            f"vote.sync.{self.random.choice(('all', 'any'))}.pred {self.register('p')}, {self.register('p')}, -1;",
            f"{skip}:",
        )

    def branch(self, depth, exits):
        otherwise, end = self.label(), self.label()
        self.emit(f"{self.guard()}bra {otherwise};")
        self.statements(depth + 1, exits, together=False)
        self.emit(f"bra {self.random.choice((end, end, *exits))};", f"{otherwise}:")
        if self.random.random() < 0.5:
            self.statements(depth + 1, exits, together=False)
        self.emit(f"{end}:")

    def switch(self, depth, exits):
        table, end, arms = self.label(), self.label(), [self.label(), self.label()]
        self.emit(f"{table}: .branchtargets {arms[1]}, {end}, {arms[0]}, {arms[1]};")
        self.emit(f"and.b32 %t, {self.register('r')}, 3;", f"brx.idx %t, {table};")
        for arm in arms:
            self.emit(f"{arm}:")
            self.statements(depth + 2, exits, together=False)
        self.emit(f"{end}:")

    def loop(self, depth, exits, together):
        again, end, counter = self.label(), self.label(), f"%n{depth}"
        together = together and self.random.random() < 0.5
        self.emit(f"and.b32 {counter}, {'%ctaid.x' if together else self.register('r')}, 3;", f"{again}:")
        self.statements(depth + 1, () if together else (*exits, end), together)
        self.emit(
            f"sub.s32 {counter}, {counter}, 1;", f"setp.ge.s32 %q, {counter}, -1;", f"@%q bra {again};", f"{end}:"
        )

    def statements(self, depth, exits, together):
        """`together`: the whole block gets here. `exits` are the labels that a branch may leave for."""
        choices = [self.compute] * 14 + [self.refresh] * 4 + [self.load] * 3 + [self.store] * 2
        choices += [self.local, self.atomic, lambda: self.emit(f"activemask.b32 {self.register('r')};")]
        choices += [self.call, self.local, self.masked_load] + [self.race] * 3 * self.racy
        choices += [self.exchange, self.collective] * 2 * together
        if depth < 3:
            choices += [lambda: self.switch(depth, exits)] * (depth == 0)
            choices += [lambda: self.branch(depth, exits)] * 2 + [lambda: self.loop(depth, exits, together)] * 2
        for _ in range(self.random.randint(2, 8) if depth > 0 else 30):
            self.random.choice(choices)()

    def write(self, name):
        self.emit(f".visible .entry {name}(.param .u64 out, .param .u64 in, .param .u64 sums) {{", START)
        self.emit(*(f".reg .{kind} %{letter}<{count}>;" for letter, (kind, count) in REGISTERS.items()))
        for number in range(REGISTERS["r"][1]):
            self.emit(f"mov.u32 %r{number}, {self.random.choice((*SPECIALS, '%rank', 3))};")
        starts = {"d": "cvt.u64.u32 {}, {};", "h": "cvt.u16.u32 {}, {};", "f": "cvt.rn.f32.u32 {}, {};"}
        starts |= {"g": "cvt.rn.f64.u32 {}, {};", "p": "setp.lt.u32 {}, {}, 9;"}
        for letter, form in starts.items():
            self.emit(
                *(form.format(f"%{letter}{number}", self.register("r")) for number in range(REGISTERS[letter][1]))
            )
        self.statements(0, (), together=True)
        self.emit(f"{self.guard()}ret;")
        self.reveal()
        self.emit("ret;", "}")
        return "\n".join(self.lines)

    def reveal(self):
        """Some registers stay hidden, so that they die early and their rows are used again."""
        as_word = {
            "r": "mov.b32 %t, {};",
            "f": "mov.b32 %t, {};",
            "h": "cvt.u32.u16 %t, {};",
            "p": "selp.b32 %t, 1, 0, {};",
        }
        as_word["d"] = "mov.b64 {{%t, %n0}}, {}; xor.b32 %t, %t, %n0;"
        # Which of two double-precision NaNs survives is left open.
        as_word["g"] = (
            "mov.b64 {{%t, %n0}}, {0}; xor.b32 %t, %t, %n0; setp.nan.f64 %q, {0}, {0}; selp.b32 %t, 0, %t, %q;"
        )
        for plane in range(20):
            letter = self.random.choice("rrrrffdhgp")
            self.emit(as_word[letter].format(self.register(letter)), f"st.global.b32 [%out+{plane * 1024}], %t;")


def write_programs(folder, seeds, racy):
    """Returns the arguments for ptx_runner: a module, and then each kernel with the shape of its block."""
    kernels = {f"kernel{seed}": Kernel(seed, racy) for seed in seeds}
    module = folder / "random.ptx"
    module.write_text(PRELUDE + "\n".join(kernel.write(name) for name, kernel in kernels.items()))
    return [
        module,
        *(word for name, kernel in kernels.items() for word in (name, *kernel.random.choice(BLOCKS).split())),
    ]
