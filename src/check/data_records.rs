//! Reads the function hashes out of instrumented CODE.

use crate::binary::Elf;
use crate::code::Input;
use crate::error::{Error, Result};
use crate::llvm::instrumented::{
    DataRecord, IR_LEVEL, Instrumentation, NameRef, ReadInstrumentation, VERSION_VARIABLE,
};
use crate::llvm::worker;
use crate::observer::Observer;

/// The size of a record in `__llvm_prf_data` since clang 18, and where it counts its counters.
const RECORD_SIZE: usize = 64;
const COUNTERS_AT: usize = 48;

pub fn read(input: &Input, observer: &dyn Observer) -> Result<Instrumentation> {
    let read = match input {
        Input::Ir(ir) => worker::run(ReadInstrumentation { ir: ir.bytes.to_vec() }, observer),
        Input::Elf(elf) => in_elf(elf),
        Input::Table { .. } => {
            Err(Error::mismatch("a hash table does not hold clang's function hashes")
                .advise("give the instrumented IR, objects or binary"))
        }
    };
    read.map_err(|error| error.in_file(input.name()))
}

fn in_elf(elf: &Elf) -> Result<Instrumentation> {
    // An object has a section for each COMDAT group.
    let named =
        |name: &'static str| elf.sections.iter().filter(move |section| &*section.name == name);
    let mut records = Vec::new();
    let mut is_whole = true;
    for section in named("__llvm_prf_data") {
        let (whole, rest) = section.raw.as_chunks::<RECORD_SIZE>();
        is_whole &= rest.is_empty();
        records.extend(whole.iter().map(|record| {
            let (words, _) = record.as_chunks::<8>();
            let word = |at: usize| u64::from_le_bytes(words[at / 8]);
            DataRecord { name: NameRef(word(0)), hash: word(8), counters: word(COUNTERS_AT) as u32 }
        }));
    }
    // Records of another size that happen to fill the section give nonsense here.
    let room: u64 =
        named("__llvm_prf_cnts").map(|section| section.range.end - section.range.start).sum();
    if !is_whole || records.iter().any(|record| !(1..=room).contains(&record.counters.into())) {
        return Err(Error::unsupported(
            "its __llvm_prf_data does not have the layout of clang 18 to 22",
        )
        .advise("give its instrumented IR (clang -emit-llvm)"));
    }

    let mut symbols = elf.symbols.iter().chain(&elf.dynamic_symbols);
    let version = symbols.find(|symbol| &*symbol.name == VERSION_VARIABLE).and_then(|symbol| {
        let section = elf.section(symbol.section?);
        let bytes = section.raw.part(symbol.address - section.range.start, 8)?;
        Some(u64::from_le_bytes(*bytes.first_chunk()?))
    });
    // The front end leaves the variable to the runtime, so its objects have none.
    let version = version.or(elf.is_relocatable().then_some(0));
    Ok(Instrumentation { records, is_ir_level: version.map(|version| version & IR_LEVEL != 0) })
}
