//! This is the manual page and the message of the finding `closed-library`, which says that the conflicts are in a
//! library kernel that the user cannot change. `analysis::explain::findings::closed_library` decides when it applies.

use crate::analysis::explain::findings::closed_library::ClosedLibrary;
use crate::replay::kernel::Library;

pub const MANUAL: &str = "
The conflicts lie in a kernel of one of NVIDIA's closed libraries.

The kernel is known by its name, and by its lack of line information. Its layout is not yours to change, so no
fix is given. The library picks a kernel by the shapes, types, alignment and layout of what you pass, and
picks the fastest that it has, conflicts included.

Leave such kernels out of a gate with `--kernel`, or pass them with `smemlens check --ignore closed-library`.
";

pub fn message(finding: &ClosedLibrary) -> String {
    let library = match finding.0 {
        Library::CublasOrCudnn => "cuBLAS or cuDNN",
        Library::Cudnn => "cuDNN",
        Library::Cufft => "cuFFT",
        Library::Cusparse => "cuSPARSE",
        Library::Nccl => "NCCL",
    };
    format!(
        "By its name this is a kernel of {library}, whose layout is not yours to change. Other shapes, types or \
         alignments, or a newer version, may get another kernel."
    )
}
