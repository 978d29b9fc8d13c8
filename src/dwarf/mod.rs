//! Line rows and inline stacks from DWARF.
