//! Works out what a bash command line writes.
