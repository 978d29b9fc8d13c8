# RUN: for version in 2 3 4 5; do yaml2obj -DVERSION=$version %s -o %t && blockmark hash %t | FileCheck %s || exit; done
# RUN: yaml2obj -DVERSION=5 -DFEATURE=0x87 -DPOST='PostLinkBBFreq: 300,' -DEDGE=', PostLinkBrFreq: 300' %s -o %t
# RUN: blockmark hash %t | FileCheck %s
# CHECK:      f (address map)
# CHECK-NEXT: id
# CHECK-NEXT: 0 0x1000 2 {{.*}} 7{{$}}
# CHECK-NEXT: 7 0x1002 1 {{.*}} -{{$}}

# RUN: yaml2obj -DVERSION=1 %s -o %t && blockmark hash %t 2>&1 | FileCheck %s --check-prefix=OLD
# OLD: warning: {{.*}}: its address map has version 1, and only 2 to 5 are read; recovering blocks by decoding
# OLD: f (recovered)

--- !ELF
FileHeader: { Class: ELFCLASS64, Data: ELFDATA2LSB, Type: ET_EXEC, Machine: EM_X86_64 }
Sections:
  - { Name: .text, Type: SHT_PROGBITS, Flags: [SHF_ALLOC, SHF_EXECINSTR], Address: 0x1000, Content: 31C0C3 }
  - Name: .llvm_bb_addr_map
    Type: SHT_LLVM_BB_ADDR_MAP
    Link: .text
    Entries:
      - Version: [[VERSION]]
        Feature: [[FEATURE=7]]
        BBRanges:
          - BaseAddress: 0x1000
            BBEntries:
              - { ID: 0, AddressOffset: 0, Size: 2, Metadata: 8 }
              - { ID: 7, AddressOffset: 0, Size: 1, Metadata: 1 }
    PGOAnalyses:
      - FuncEntryCount: 300
        PGOBBEntries:
          - { BBFreq: 1000, [[POST=]] Successors: [{ ID: 7, BrProb: 0x80000000 [[EDGE=]] }] }
          - { BBFreq: 1000, [[POST=]] Successors: [] }
Symbols:
  - { Name: f, Type: STT_FUNC, Section: .text, Value: 0x1000, Size: 3, Binding: STB_GLOBAL }
