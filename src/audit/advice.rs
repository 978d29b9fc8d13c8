//! The compiler flags that would remove findings.

use super::examine::Examined;
use super::subject::Compiler;
use super::{Advice, Collision, Finding, LossKind, Rule};
use crate::dwarf::Discriminators;

struct Flag {
    clang: &'static str,
    rustc: &'static str,
    effect: &'static str,
    helps: fn(&Examined, &Finding) -> bool,
}

const FLAGS: [Flag; 3] = [
    Flag {
        clang: "-fdebug-info-for-profiling",
        rustc: "-Zdebug-info-for-profiling",
        effect: "tells apart the blocks and calls of one line",
        helps: |function, finding| {
            finding.rule == Rule::NoDiscriminators
                || !function.dialect.has_discriminators && finding.collision.is_some()
        },
    },
    Flag {
        clang: "-mllvm -pick-merged-source-locations",
        rustc: "-Cllvm-args=-pick-merged-source-locations",
        effect: "keeps a line for merged calls and branches",
        helps: |_, finding| match &finding.loss {
            Some(loss) if loss.how != LossKind::Earlier => loss.how == LossKind::Merged,
            _ => matches!(finding.rule, Rule::LineZeroCall | Rule::LineZeroBranch),
        },
    },
    Flag {
        clang: "-mllvm -enable-fs-discriminator",
        rustc: "-Cllvm-args=-enable-fs-discriminator",
        effect: "gives copies of code their own locations",
        helps: |function, finding| {
            function.dialect.discriminators != Discriminators::FlowSensitive
                && (finding.collision == Some(Collision::Duplicated)
                    || finding.rule == Rule::UnanchoredBlock && finding.nearby.is_empty())
        },
    },
];

pub fn advise(functions: &[Examined]) -> Vec<Advice> {
    let mut advice = Vec::new();
    for rule in &FLAGS {
        for (compiler, flag) in [(Compiler::Clang, rule.clang), (Compiler::Rustc, rule.rustc)] {
            let built = functions.iter().filter(|function| function.dialect.compiler == compiler);
            let helped = |f: &Examined| f.findings.iter().filter(|x| (rule.helps)(f, x)).count();
            match built.map(helped).sum() {
                0 => {}
                findings => advice.push(Advice { flag, effect: rule.effect, findings }),
            }
        }
    }
    advice
}
