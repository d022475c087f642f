//! Checks patches by compiling only the kernel's file, with nvcc, to a cubin.
//!
//! The unpatched source is compiled first, with one recipe after another, and the recipe whose kernel is most like the
//! profiled one is kept. Every candidate patch is then compiled with that recipe.
//!
//! The user's tree is only read. `nvcc -M` lists the files that the source includes, and each build copies them into a
//! temporary folder, its mirror. A file lies at its absolute path below the mirror, so that `#include "../x.h"` finds
//! the patched copy: `/app/x.h` becomes `MIRROR/app/x.h`.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::flags::{Flag, defines, is_inert};
use super::kernels_in;
use super::recipes::{Recipe, Recipes};
use super::strings::code_of_string;
use super::workspace::{BuildObserver, Workspace};
use crate::analysis::patch::{BuildError, BuildResult, Builder, MacroChange};
use crate::cuda::Define;
use crate::fix::Replacement;
use crate::profile::{FileOrigin, Launch, Location, Metric};
use crate::project::Project;
use crate::python::is_script;

/// A recipe whose unpatched source has been compiled.
struct Compilation {
    recipe: Recipe,
    /// The files that each build copies into its mirror, as nvcc names them.
    files: Vec<PathBuf>,
    kernels: BuildResult,
}

/// The builder that runs nvcc itself, with the flags that `recipes` finds.
pub struct Nvcc<'a> {
    program: PathBuf,
    project: &'a Project,
    recipes: &'a Recipes,
    observer: &'a dyn BuildObserver,
    /// Every recipe that has been tried, so that kernels from one file share a compilation.
    compilations: Vec<Compilation>,
    /// For each kernel's name, the index of the compilation whose code is most like the profiled code.
    chosen: FxHashMap<Arc<str>, usize>,
}

/// All that is needed to run nvcc with one recipe. It can be shared between threads, which [`Nvcc`] cannot.
#[derive(Clone, Copy)]
struct Invocation<'a> {
    program: &'a Path,
    project: &'a Project,
    /// The arguments for nvcc that the user gave on the command line.
    arguments: &'a [String],
    observer: &'a dyn BuildObserver,
    recipe: &'a Recipe,
}

/// How closely a compilation reproduces the profiled kernel, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// The source does not compile.
    Fails,
    /// The source compiles, but has no kernel of that name.
    LacksKernel,
    /// The kernel is there, with other code and another amount of static shared memory.
    HasKernel,
    /// The kernel has other code, but the same amount of static shared memory.
    SameMemory,
    /// The kernel has the code that was profiled.
    SameCode,
}

impl<'a> Nvcc<'a> {
    pub fn new(program: PathBuf, project: &'a Project, recipes: &'a Recipes, observer: &'a dyn BuildObserver) -> Self {
        Self { program, project, recipes, observer, compilations: Vec::new(), chosen: FxHashMap::default() }
    }

    fn invocation<'b>(&'b self, recipe: &'b Recipe) -> Invocation<'b> {
        Invocation {
            program: &self.program,
            project: self.project,
            arguments: &self.recipes.arguments,
            observer: self.observer,
            recipe,
        }
    }

    /// The compilation that [`Builder::unpatched`] chose for a launch's kernel. That must have been called first.
    fn chosen_compilation(&self, profiled: &Launch) -> &Compilation {
        &self.compilations[self.chosen[&profiled.name.plain]]
    }

    /// Compiles the unpatched source with a recipe, unless that has been done, and returns the compilation's index.
    fn compile_unpatched(&mut self, recipe: Recipe, profiled: &Launch) -> usize {
        if let Some(position) = self.compilations.iter().position(|known| known.recipe == recipe) {
            return position;
        }
        let (mut files, mut kernels) = (Vec::new(), Ok(Vec::new()));
        self.observer.building(1, &mut |done| {
            let invocation = self.invocation(&recipe);
            kernels = invocation.included_files(profiled).and_then(|found| {
                files = found;
                invocation.compile(&files, &[], profiled)
            });
            done();
        });
        self.compilations.push(Compilation { recipe, files, kernels });
        self.compilations.len() - 1
    }
}

impl Builder for Nvcc<'_> {
    fn unpatched(&mut self, profiled: &Launch) -> BuildResult {
        let mut best: Option<(Likeness, usize)> = None;
        for recipe in self.recipes.of(self.project, profiled) {
            if let Some((likeness, position)) = best {
                // Another C++ standard only helps a file that did not compile.
                let is_needless_variant =
                    likeness > Likeness::Fails && self.compilations[position].recipe.differs_only_in_standard(&recipe);
                if likeness == Likeness::SameCode || is_needless_variant {
                    continue;
                }
            }
            let position = self.compile_unpatched(recipe, profiled);
            let likeness = likeness(&self.compilations[position].kernels, profiled);
            if best.is_none_or(|(most, _)| likeness > most) {
                best = Some((likeness, position));
            }
        }
        let (_, position) =
            best.ok_or_else(|| BuildError("the kernel's own file is not under the source root".into()))?;
        self.chosen.insert(profiled.name.plain.clone(), position);
        self.compilations[position].kernels.clone()
    }

    fn patched(&mut self, profiled: &Launch, candidates: &[&[Replacement]]) -> Vec<BuildResult> {
        let Compilation { recipe, files, .. } = self.chosen_compilation(profiled);
        let (invocation, mut built) = (self.invocation(recipe), Vec::new());
        self.observer.building(candidates.len(), &mut |done| {
            let compiled = candidates.par_iter().map(|replacements| invocation.compile(files, replacements, profiled));
            built = compiled.inspect(|_| done()).collect();
        });
        built
    }

    fn defines(&self, profiled: &Launch) -> Vec<Define> {
        defines(&self.chosen_compilation(profiled).recipe.flags)
    }

    fn with_macros(
        &mut self,
        profiled: &Launch,
        replacements: &[Replacement],
        changes: &[MacroChange],
    ) -> Vec<BuildResult> {
        let recipe = &self.chosen_compilation(profiled).recipe;
        let recipes: Vec<_> = changes.iter().map(|change| recipe.with_macro(change)).collect();
        let invocations: Vec<_> = recipes.iter().map(|recipe| self.invocation(recipe)).collect();
        let mut built = Vec::new();
        self.observer.building(changes.len(), &mut |done| {
            let compile = |nvcc: &Invocation<'_>| nvcc.compile(&nvcc.included_files(profiled)?, replacements, profiled);
            built = invocations.par_iter().map(compile).inspect(|_| done()).collect();
        });
        built
    }

    fn is_required(&self) -> bool {
        false
    }
}

/// How closely the best of a build's kernels matches the profiled one.
fn likeness(kernels: &BuildResult, profiled: &Launch) -> Likeness {
    let Ok(kernels) = kernels else { return Likeness::Fails };
    kernels.iter().map(|kernel| kernel_likeness(kernel, profiled)).max().unwrap_or(Likeness::LacksKernel)
}

fn kernel_likeness(kernel: &Launch, profiled: &Launch) -> Likeness {
    if kernel.name.unqualified() != profiled.name.unqualified() {
        Likeness::LacksKernel
    } else if kernel.code() == profiled.code() {
        Likeness::SameCode
    } else if kernel.metrics.count(Metric::StaticShared) == profiled.metrics.count(Metric::StaticShared) {
        Likeness::SameMemory
    } else {
        Likeness::HasKernel
    }
}

impl Invocation<'_> {
    /// Runs nvcc once in `mode`, which is `-M` or `-cubin`. Files are taken from `mirror` where it has them, and from
    /// their own places otherwise.
    fn run(&self, workspace: &Workspace, mirror: Option<&Path>, mode: &str, output: &Path) -> Result<(), BuildError> {
        let Recipe { file, flags, target, .. } = self.recipe;
        if !is_inert(&file.to_string_lossy()) {
            return Err(BuildError(format!("nvcc cannot be given the path {}", file.display())));
        }
        let words = flag_arguments(flags, mirror);
        let mut command = Command::new(self.program);
        command
            .args([mode, "-x", "cu", "-O3", "-lineinfo", "-w", "-arch", target])
            .args(words)
            .args(other_arguments(self.arguments));
        command
            .arg(mirrored_copy(mirror, file).unwrap_or(file.clone()))
            .arg("-o")
            .arg(output)
            .current_dir(workspace.path());
        let shown = format!("nvcc on {}", file.file_name().unwrap_or_default().display());
        let mut result = workspace.run(&mut command, &shown, self.observer);
        // Without the mirror's prefix, the compiler's messages name the user's own files.
        if let (Err(BuildError(message)), Some(mirror)) = (&mut result, mirror) {
            *message = message.replace(&*mirror.to_string_lossy(), "");
        }
        result
    }

    /// Asks nvcc for the main file and all that it includes, and returns those that must be copied into a mirror.
    fn included_files(&self, profiled: &Launch) -> Result<Vec<PathBuf>, BuildError> {
        let workspace = Workspace::new().map_err(cannot_write)?;
        let (mirror, rule) = (workspace.path().join("mirror"), workspace.path().join("files.d"));
        // nvcc cannot read a Python script in its own place.
        if is_script(&self.recipe.file.to_string_lossy()) {
            self.fill_mirror(&workspace, &mirror, std::slice::from_ref(&self.recipe.file), &[], profiled)?;
        }
        self.run(&workspace, Some(&mirror), "-M", &rule)?;
        let rule =
            String::from_utf8_lossy(&fs::read(rule).map_err(cannot_write)?).replace(&*mirror.to_string_lossy(), "");
        // The output is a make rule, `TARGET : FILE \`, with one more file on each line that follows.
        let (_, names) = rule.split_once(" : ").unwrap_or_default();
        let files = names.lines().map(|line| PathBuf::from(line.trim_end_matches('\\').trim().replace("\\ ", " ")));
        let toolkit = self.program.canonicalize().ok().and_then(|program| Some(program.parent()?.parent()?.to_owned()));
        Ok(files.filter(|file| self.needs_copy(file, toolkit.as_deref())).collect())
    }

    /// Whether an included file must be in the mirror: it is in the project, or it is not a library's header.
    fn needs_copy(&self, file: &Path, toolkit: Option<&Path>) -> bool {
        if !file.is_absolute() {
            return false;
        }
        let Ok(real) = file.canonicalize() else { return false };
        real.starts_with(&self.project.real_root) || !self.is_library_header(file, &real, toolkit)
    }

    /// Whether a header belongs to the CUDA toolkit, the system or an include folder, where nvcc finds it without a
    /// copy. `real` is its canonical path. A folder that contains the whole project does not count.
    fn is_library_header(&self, file: &Path, real: &Path, toolkit: Option<&Path>) -> bool {
        let root = &self.project.real_root;
        let is_in_folder = |flag: &Flag| match flag {
            Flag::IncludeFolder(folder) | Flag::SystemFolder(folder) => {
                file.starts_with(folder) && !root.starts_with(folder)
            }
            _ => false,
        };
        Location { file: file.to_string_lossy().into(), line: 1 }.origin() == FileOrigin::Toolkit
            || toolkit.is_some_and(|toolkit| real.starts_with(toolkit) && !root.starts_with(toolkit))
            || real.starts_with("/usr/lib")
            || self.recipe.flags.iter().any(is_in_folder)
    }

    /// Copies `files` into a fresh mirror with the replacements applied, compiles them, and loads the kernels.
    fn compile(&self, files: &[PathBuf], replacements: &[Replacement], profiled: &Launch) -> BuildResult {
        let workspace = Workspace::new().map_err(cannot_write)?;
        let (mirror, binary) = (workspace.path().join("mirror"), workspace.path().join("kernel.cubin"));
        self.fill_mirror(&workspace, &mirror, files, replacements, profiled)?;
        self.run(&workspace, Some(&mirror), "-cubin", &binary)?;
        // A file without kernels gives a cubin that cannot be read as an input.
        Ok(kernels_in(&binary, profiled.arch).unwrap_or_default())
    }

    /// Copies `files` into a mirror, with the replacements applied. Of a Python script, only the kernel's string is copied.
    fn fill_mirror(
        &self,
        workspace: &Workspace,
        mirror: &Path,
        files: &[PathBuf],
        replacements: &[Replacement],
        profiled: &Launch,
    ) -> Result<(), BuildError> {
        let changes = self.project.changes(replacements);
        for file in files {
            let real = file.canonicalize().map_err(cannot_write)?;
            let mut bytes = match changes.iter().find(|change| self.project.real_root.join(&change.file.path) == real) {
                Some(change) => change.patched.clone(),
                None => fs::read(file).map_err(cannot_write)?,
            };
            if is_script(&file.to_string_lossy()) {
                bytes = code_of_string(&bytes, profiled)
                    .ok_or(BuildError("the kernel's Python string cannot be read".into()))?;
            }
            workspace.write(&path_in_mirror(mirror, file), &bytes).map_err(cannot_write)?;
        }
        Ok(())
    }
}

/// Spells flags as arguments for nvcc. An include folder's copy in the mirror is searched before the folder itself.
fn flag_arguments(flags: &[Flag], mirror: Option<&Path>) -> Vec<OsString> {
    let mut words: Vec<OsString> = Vec::new();
    for flag in flags {
        match flag {
            Flag::Define(text) => words.push(format!("-D{text}").into()),
            Flag::Undefine(name) => words.push(format!("-U{name}").into()),
            Flag::Option(option) => words.push(option.into()),
            Flag::PreInclude(path) => {
                words.extend(["-include".into(), mirrored_copy(mirror, path).unwrap_or(path.clone()).into()])
            }
            Flag::IncludeFolder(folder) | Flag::SystemFolder(folder) => {
                let option = if matches!(flag, Flag::IncludeFolder(_)) { "-I" } else { "-isystem" };
                for folder in mirrored_copy(mirror, folder).iter().chain([folder]) {
                    words.extend([option.into(), folder.into()]);
                }
            }
        }
    }
    words
}

/// The copy of a file or folder in the mirror, if there is a mirror and it has one.
fn mirrored_copy(mirror: Option<&Path>, path: &Path) -> Option<PathBuf> {
    let copy = path_in_mirror(mirror?, path);
    if copy.exists() { Some(copy) } else { None }
}

/// The user's arguments without `-DNAME`, `-UNAME` and `-IFOLDER`, which are already among a recipe's flags.
fn other_arguments(arguments: &[String]) -> impl Iterator<Item = &String> {
    arguments.iter().filter(|word| !(word.len() > 2 && ["-D", "-U", "-I"].iter().any(|start| word.starts_with(start))))
}

/// The place of an absolute path below a mirror. A `..` that would lead out of the mirror is dropped.
fn path_in_mirror(mirror: &Path, path: &Path) -> PathBuf {
    let (mut inside, mut depth) = (mirror.to_owned(), 0_usize);
    for component in path.components() {
        match component {
            Component::Normal(_) => depth += 1,
            Component::ParentDir if depth > 0 => depth -= 1,
            _ => continue,
        }
        inside.push(component);
    }
    inside
}

fn cannot_write(error: std::io::Error) -> BuildError {
    BuildError(format!("cannot copy the source to a temporary folder: {error}"))
}
