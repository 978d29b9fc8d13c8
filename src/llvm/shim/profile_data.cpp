// LLVM's readers and writers of sample and instrumented profiles. Each entry of a profile is
// shown to Rust, which answers what becomes of it.

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/ProfileData/InstrProfReader.h"
#include "llvm/ProfileData/InstrProfWriter.h"
#include "llvm/ProfileData/SampleProfReader.h"
#include "llvm/ProfileData/SampleProfWriter.h"
#include "llvm/Support/VirtualFileSystem.h"

using namespace llvm;
using namespace llvm::sampleprof;

// These mirror src/llvm/profile_data/ffi.rs.
namespace {
enum class Tag : uint32_t { Header, Function, Inlined, Line, Target, Site, Value, Output, Failure };
enum class Action : uint32_t { Keep, Blank, Drop };
enum class Output : uint32_t { None, Native, Alternative };

struct Visitor {
  void *State;
  Action (*Visit)(void *, Tag, const char *, size_t, const uint64_t *, size_t);

  Action operator()(Tag T, StringRef Text, ArrayRef<uint64_t> Numbers = {}) const {
    return Visit(State, T, Text.data(), Text.size(), Numbers.data(), Numbers.size());
  }

  bool failed(Error E) const {
    if (!E)
      return false;
    (*this)(Tag::Failure, toString(std::move(E)));
    return true;
  }
};

// Takes the summary and the name table from the whole profile. With a symbol list, a function
// that is absent from the name table would count as cold instead of unknown.
struct ExtBinaryWriter : SampleProfileWriterExtBinary {
  const SampleProfileMap &Whole;

  ExtBinaryWriter(std::unique_ptr<raw_ostream> &OS, const SampleProfileMap &Whole, bool VTables)
      : SampleProfileWriterExtBinary(OS), Whole(Whole) {
    Format = SPF_Ext_Binary;
    WriteVTableProf = VTables;
  }

  std::error_code writeOneSection(SecType Type, uint32_t Index,
                                  const SampleProfileMap &Part) override {
    if (Type == SecNameTable)
      for (const auto &Entry : Part)
        addNames(Entry.second);
    bool Fixed = Type == SecProfSummary || Type == SecNameTable;
    return SampleProfileWriterExtBinary::writeOneSection(Type, Index, Fixed ? Whole : Part);
  }
};

struct RawBinaryWriter : SampleProfileWriterBinary {
  const SampleProfileMap &Whole;

  RawBinaryWriter(std::unique_ptr<raw_ostream> &OS, const SampleProfileMap &Whole)
      : SampleProfileWriterBinary(OS), Whole(Whole) {
    Format = SPF_Binary;
  }

  std::error_code writeHeader(const SampleProfileMap &Part) override {
    for (const auto &Entry : Part)
      addNames(Entry.second);
    return SampleProfileWriterBinary::writeHeader(Whole);
  }
};

struct SampleWalk {
  Visitor Visit;
  bool SawVTables = false;
  StringSet<> Names = {};

  FunctionId ballast(unsigned Number) {
    return FunctionId(Names.insert("__blockmark_ballast." + utostr(Number)).first->getKey());
  }

  // Fills To with what Rust keeps of From, and says whether it keeps From itself.
  bool copy(const FunctionSamples &From, FunctionSamples &To, uint64_t Depth, LineLocation Site) {
    SampleContext Context = From.getContext();
    Action Own = Visit(Depth ? Tag::Inlined : Tag::Function, Context.toString(),
                       {Depth, Site.LineOffset, Site.Discriminator, From.getTotalSamples(),
                        From.getHeadSamples(), Context.getAllAttributes()});
    if (Own == Action::Blank)
      Context.setAllAttributes(Context.getAllAttributes() & ~ContextShouldBeInlined);
    To.setContext(Context);
    To.setFunctionHash(From.getFunctionHash());
    // LLVM ignores everything in a function whose total is 0.
    To.setTotalSamples(Own == Action::Blank ? !Depth && !From.empty() : From.getTotalSamples());
    To.setHeadSamples(Own == Action::Blank ? 0 : From.getHeadSamples());

    for (const auto &[At, Callees] : From.getCallsiteSamples())
      for (const auto &[Name, Callee] : Callees)
        if (FunctionSamples Kept; copy(Callee, Kept, Depth + 1, At))
          To.functionSamplesAt(At)[Name] = std::move(Kept);
    for (const auto &[At, Record] : From.getBodySamples()) {
      if (Visit(Tag::Line, "", {Depth + 1, At.LineOffset, At.Discriminator, Record.getSamples()}) !=
          Action::Drop)
        To.addBodySamples(At.LineOffset, At.Discriminator, Record.getSamples());
      unsigned Unnamed = 0;
      for (const auto &[Callee, Count] : Record.getSortedCallTargets()) {
        Action Fate =
            Visit(Tag::Target, Callee.str(), {Depth + 2, At.LineOffset, At.Discriminator, Count});
        if (Fate == Action::Keep)
          To.addCalledTargetSamples(At.LineOffset, At.Discriminator, Callee, Count);
        // In halves, so that it sorts after an equal target that is kept.
        if (Fate == Action::Blank)
          for (uint64_t Half : {Count - Count / 2, Count / 2})
            To.addCalledTargetSamples(At.LineOffset, At.Discriminator, ballast(Unnamed++), Half);
      }
    }
    for (const auto &[At, Types] : From.getCallsiteTypeCounts()) {
      SawVTables = true;
      if (To.getBodySamples().count(At) || To.getCallsiteSamples().count(At))
        To.getTypeSamplesAt(At) = Types;
    }
    return Own != Action::Drop;
  }
};
} // namespace

// Output::Alternative is the extensible binary format.
extern "C" void blockmark_visit_samples(const char *Data, size_t Size, Output Wanted,
                                        Visitor Visit) {
  LLVMContext Context;
  Context.setDiagnosticHandlerCallBack(
      [](const DiagnosticInfo *Info, void *Visit) {
        if (auto *Problem = dyn_cast<DiagnosticInfoSampleProfile>(Info))
          (*static_cast<Visitor *>(Visit))(Tag::Failure, Problem->getMsg().str(),
                                           {Problem->getLineNum()});
      },
      &Visit);
  // Readers and writers talk through these globals, and not every reader resets them.
  FunctionSamples::ProfileIsProbeBased = FunctionSamples::ProfileIsCS = false;
  FunctionSamples::ProfileIsPreInlined = FunctionSamples::ProfileIsFS = false;
  auto Buffer = MemoryBuffer::getMemBufferCopy({Data, Size});
  auto Created = SampleProfileReader::create(Buffer, Context, *vfs::getRealFileSystem(),
                                             FSDiscriminatorPass::PassLast);
  if (Visit.failed(errorCodeToError(Created ? (*Created)->read() : Created.getError())))
    return;
  SampleProfileReader &Reader = **Created;
  Visit(Tag::Header, "",
        {uint64_t(Reader.getFormat()), Reader.profileIsCS(), Reader.profileIsProbeBased()});

  const SampleProfileMap &Whole = Reader.getProfiles();
  std::multimap<std::string, const FunctionSamples *> ByName;
  for (const auto &Entry : Whole)
    ByName.emplace(Entry.second.getContext().toString(), &Entry.second);
  SampleProfileMap Part;
  SampleWalk Walk{Visit};
  for (const auto &[Name, Function] : ByName)
    if (FunctionSamples Kept; Walk.copy(*Function, Kept, 0, {0, 0}))
      Part.create(Function->getContext()) = std::move(Kept);
  if (Wanted == Output::None)
    return;

  SmallString<0> Bytes;
  std::unique_ptr<raw_ostream> OS = std::make_unique<raw_svector_ostream>(Bytes);
  std::unique_ptr<SampleProfileWriter> Writer;
  if (Wanted == Output::Alternative || Reader.getFormat() == SPF_Ext_Binary)
    Writer = std::make_unique<ExtBinaryWriter>(OS, Whole, Walk.SawVTables);
  else if (Reader.getFormat() == SPF_Binary)
    Writer = std::make_unique<RawBinaryWriter>(OS, Whole);
  else
    Writer = std::move(*SampleProfileWriter::create(OS, SPF_Text));

  // The reader tells the layout and the compression in no other way.
  std::string Sections;
  raw_string_ostream SectionsOS(Sections);
  Reader.dumpSectionInfo(SectionsOS);
  if (StringRef(Sections).contains("flat"))
    Writer->setUseCtxSplitLayout();
  if (StringRef(Sections).split('\n').first.contains("compressed"))
    Writer->setToCompressAllSections();
  if (Reader.useMD5())
    Writer->setUseMD5();
  if (Reader.getSummary().isPartialProfile())
    Writer->setPartialProfile();
  auto Symbols = Reader.getProfileSymbolList();
  Writer->setProfileSymbolList(Symbols.get());
  if (!Visit.failed(errorCodeToError(Writer->write(Part))))
    Visit(Tag::Output, Bytes);
}

// The output is indexed. Output::Alternative is the oldest version that LLVM can write.
extern "C" void blockmark_visit_instrumented(const char *Data, size_t Size, Output Wanted,
                                             Visitor Visit) {
  auto Created = InstrProfReader::create(MemoryBuffer::getMemBufferCopy({Data, Size}));
  if (Visit.failed(Created.takeError()))
    return;
  InstrProfReader &Reader = **Created;
  Visit(Tag::Header, "",
        {GET_VERSION(Reader.getVersion()), Reader.isIRLevelProfile(), Reader.hasMemoryProfile()});

  // A text profile's symbol table is complete only after its last record.
  std::vector<NamedInstrProfRecord> Records;
  StringSet<> Names;
  for (const NamedInstrProfRecord &Record : Reader)
    Records.emplace_back(Record).Name = Names.insert(Record.Name).first->getKey();
  if (Visit.failed(Reader.getError()))
    return;
  llvm::stable_sort(Records, [](const auto &A, const auto &B) {
    return std::tie(A.Name, A.Hash) < std::tie(B.Name, B.Hash);
  });

  InstrProfWriter Writer(false, 0, 0, Wanted == Output::Alternative);
  for (const NamedInstrProfRecord &Record : Records) {
    std::vector<uint64_t> Numbers{Record.Hash};
    llvm::append_range(Numbers, Record.Counts);
    bool Keep = Visit(Tag::Function, Record.Name, Numbers) != Action::Drop;
    NamedInstrProfRecord Kept(Record.Name, Record.Hash, Record.Counts, Record.BitmapBytes);
    for (uint32_t Kind = IPVK_First; Kind <= IPVK_Last; ++Kind)
      for (uint32_t Site = 0; Site < Record.getNumValueSites(Kind); ++Site) {
        auto Values = Record.getValueArrayForSite(Kind, Site);
        // A site that is left out stays, empty, because sites are matched by their order.
        if (!Values.empty() && Visit(Tag::Site, "", {Kind, Site}) == Action::Drop)
          Kept.addValueData(Kind, Site, {}, nullptr);
        else
          Kept.addValueData(Kind, Site, Values, nullptr);
        for (InstrProfValueData Value : Values)
          Visit(Tag::Value,
                Kind == IPVK_MemOPSize ? "" : Reader.getSymtab().getFuncOrVarName(Value.Value),
                {Value.Value, Value.Count});
      }
    if (Keep && Wanted != Output::None)
      Writer.addRecord(std::move(Kept), [&](Error E) { Visit.failed(std::move(E)); });
  }
  if (Wanted == Output::None)
    return;

  for (const auto &Name : Reader.getSymtab().getVTableNames())
    Writer.addVTableName(Name.getKey());
  std::vector<object::BuildID> Binaries;
  std::string Bytes;
  raw_string_ostream OS(Bytes);
  // Temporal traces order functions for the linker; no compiler reads them.
  InstrProfKind Kind = Reader.getProfileKind() & ~InstrProfKind::TemporalProfile;
  if (Visit.failed(Reader.readBinaryIds(Binaries)) || Visit.failed(Writer.mergeProfileKind(Kind)))
    return;
  Writer.addBinaryIds(Binaries);
  if (!Visit.failed(Writer.write(OS)))
    Visit(Tag::Output, Bytes);
}
