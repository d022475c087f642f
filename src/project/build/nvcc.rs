//! Compiles only the kernel's file, to a cubin.
//!
//! nvcc lists the files that it includes. For each candidate they are copied into a folder of its own, each at its
//! absolute path below that, so that `#include "../x.h"` finds the patched copy and the user's tree is only read.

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
use super::workspace::{BuildObserver, Workspace};
use crate::analysis::patch::{BuildError, BuildResult, Builder, MacroChange};
use crate::cuda::Define;
use crate::fix::Replacement;
use crate::profile::{FileOrigin, Launch, Location, Metric};
use crate::project::Project;

/// From `CUDACXX`, `PATH` or `CUDA_HOME`, in that order.
pub fn find_nvcc() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let on_path = |name: &Path| {
        let path = variable("PATH").unwrap_or_default();
        std::env::split_paths(&path)
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(name))
            .find(|file| file.is_file())
    };
    if let Some(named) = variable("CUDACXX").map(PathBuf::from) {
        return on_path(&named).filter(|_| named.iter().count() == 1).or_else(|| std::path::absolute(named).ok());
    }
    let program = PathBuf::from(format!("nvcc{}", std::env::consts::EXE_SUFFIX));
    on_path(&program)
        .or_else(|| Some(Path::new(&variable("CUDA_HOME")?).join("bin").join(program)).filter(|file| file.is_file()))
}

/// A recipe whose unpatched source has been compiled.
struct Compilation {
    recipe: Recipe,
    /// The files to copy, as nvcc names them.
    files: Vec<PathBuf>,
    kernels: BuildResult,
}

pub struct Nvcc<'a> {
    program: PathBuf,
    project: &'a Project,
    recipes: &'a Recipes,
    observer: &'a dyn BuildObserver,
    compilations: Vec<Compilation>,
    /// By the name of a kernel, the position of the compilation that is most like it.
    chosen: FxHashMap<Arc<str>, usize>,
}

/// What runs nvcc once, on any thread.
#[derive(Clone, Copy)]
struct Invocation<'a> {
    program: &'a Path,
    project: &'a Project,
    arguments: &'a [String],
    observer: &'a dyn BuildObserver,
    recipe: &'a Recipe,
}

/// How like the profiled kernel a compilation's is, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Fails,
    LacksKernel,
    HasKernel,
    SameMemory,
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

    /// Gives its position among the compilations.
    fn compile_unpatched(&mut self, recipe: Recipe, profiled: &Launch) -> usize {
        if let Some(position) = self.compilations.iter().position(|each| each.recipe == recipe) {
            return position;
        }
        let (mut files, mut kernels) = (Vec::new(), Ok(Vec::new()));
        self.observer.building(1, &mut |done| {
            let invocation = self.invocation(&recipe);
            kernels = invocation.included_files().and_then(|found| {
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
            // Another standard only helps a file that did not compile.
            let is_variant =
                |(_, position): (Likeness, usize)| self.compilations[position].recipe.differs_only_in_standard(&recipe);
            if best.is_some_and(|best| best.0 == Likeness::SameCode || best.0 > Likeness::Fails && is_variant(best)) {
                continue;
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
        let Compilation { recipe, files, .. } = &self.compilations[self.chosen[&profiled.name.plain]];
        let (invocation, mut built) = (self.invocation(recipe), Vec::new());
        self.observer.building(candidates.len(), &mut |done| {
            let compiled = candidates.par_iter().map(|replacements| invocation.compile(files, replacements, profiled));
            built = compiled.inspect(|_| done()).collect();
        });
        built
    }

    fn defines(&self, profiled: &Launch) -> Vec<Define> {
        defines(&self.compilations[self.chosen[&profiled.name.plain]].recipe.flags)
    }

    fn with_macros(
        &mut self,
        profiled: &Launch,
        replacements: &[Replacement],
        changes: &[MacroChange],
    ) -> Vec<BuildResult> {
        let recipe = &self.compilations[self.chosen[&profiled.name.plain]].recipe;
        let recipes: Vec<_> = changes.iter().map(|change| recipe.with(change)).collect();
        let invocations: Vec<_> = recipes.iter().map(|recipe| self.invocation(recipe)).collect();
        let mut built = Vec::new();
        self.observer.building(changes.len(), &mut |done| {
            let compile = |each: &Invocation<'_>| each.compile(&each.included_files()?, replacements, profiled);
            built = invocations.par_iter().map(compile).inspect(|_| done()).collect();
        });
        built
    }

    fn is_required(&self) -> bool {
        false
    }
}

fn likeness(kernels: &BuildResult, profiled: &Launch) -> Likeness {
    let Ok(kernels) = kernels else { return Likeness::Fails };
    let static_bytes = |launch: &Launch| launch.metrics.count(Metric::StaticShared);
    let of_kernel = |kernel: &Launch| match kernel {
        _ if kernel.name.unqualified() != profiled.name.unqualified() => Likeness::LacksKernel,
        _ if kernel.code() == profiled.code() => Likeness::SameCode,
        _ if static_bytes(kernel) == static_bytes(profiled) => Likeness::SameMemory,
        _ => Likeness::HasKernel,
    };
    kernels.iter().map(of_kernel).max().unwrap_or(Likeness::LacksKernel)
}

impl Invocation<'_> {
    /// Runs nvcc on the file and its headers as they lie below `mirror`, or else where they are.
    fn run(&self, workspace: &Workspace, mirror: Option<&Path>, mode: &str, output: &Path) -> Result<(), BuildError> {
        let Recipe { file, flags, target, .. } = self.recipe;
        if !is_inert(&file.to_string_lossy()) {
            return Err(BuildError(format!("nvcc cannot be given the path {}", file.display())));
        }
        let copy_of = |path: &Path| mirror.map(|mirror| below(mirror, path)).filter(|copy| copy.exists());
        let mut words: Vec<OsString> = Vec::new();
        for flag in flags {
            match flag {
                Flag::Define(text) => words.push(format!("-D{text}").into()),
                Flag::Undefine(name) => words.push(format!("-U{name}").into()),
                Flag::Option(option) => words.push(option.into()),
                Flag::PreInclude(path) => {
                    words.extend(["-include".into(), copy_of(path).unwrap_or(path.clone()).into()])
                }
                Flag::IncludeFolder(folder) | Flag::SystemFolder(folder) => {
                    let option = if matches!(flag, Flag::IncludeFolder(_)) { "-I" } else { "-isystem" };
                    for folder in copy_of(folder).iter().chain([folder]) {
                        words.extend([option.into(), folder.into()]);
                    }
                }
            }
        }
        let mut command = Command::new(self.program);
        command
            .args([mode, "-x", "cu", "-O3", "-lineinfo", "-w", "-arch", target])
            .args(words)
            .args(other_arguments(self.arguments));
        command.arg(copy_of(file).unwrap_or(file.clone())).arg("-o").arg(output).current_dir(workspace.path());
        let shown = format!("nvcc on {}", file.file_name().unwrap_or_default().display());
        let without_mirror = |BuildError(message)| {
            BuildError(mirror.map_or(message.clone(), |mirror| message.replace(&*mirror.to_string_lossy(), "")))
        };
        workspace.run(&mut command, &shown, self.observer).map_err(without_mirror)
    }

    /// The file and its headers, but for those that stay in reach where they are.
    fn included_files(&self) -> Result<Vec<PathBuf>, BuildError> {
        let workspace = Workspace::new().map_err(cannot_write)?;
        let rule = workspace.path().join("files.d");
        self.run(&workspace, None, "-M", &rule)?;
        let rule = String::from_utf8_lossy(&fs::read(rule).map_err(cannot_write)?).into_owned();
        let (_, names) = rule.split_once(" : ").unwrap_or_default();
        let files = names.lines().map(|line| PathBuf::from(line.trim_end_matches('\\').trim().replace("\\ ", " ")));
        let toolkit = self.program.canonicalize().ok().and_then(|program| Some(program.parent()?.parent()?.to_owned()));
        let is_library = |file: &Path, real: &Path| {
            let is_in_folder = |flag: &Flag| match flag {
                Flag::IncludeFolder(folder) | Flag::SystemFolder(folder) => {
                    file.starts_with(folder) && !self.project.real_root.starts_with(folder)
                }
                _ => false,
            };
            Location { file: file.to_string_lossy().into(), line: 1 }.origin() == FileOrigin::Toolkit
                || toolkit
                    .as_ref()
                    .is_some_and(|toolkit| real.starts_with(toolkit) && !self.project.real_root.starts_with(toolkit))
                || real.starts_with("/usr/lib")
                || self.recipe.flags.iter().any(is_in_folder)
        };
        let is_copied = |file: &PathBuf| {
            file.is_absolute()
                && file
                    .canonicalize()
                    .is_ok_and(|real| real.starts_with(&self.project.real_root) || !is_library(file, &real))
        };
        Ok(files.filter(is_copied).collect())
    }

    fn compile(&self, files: &[PathBuf], replacements: &[Replacement], profiled: &Launch) -> BuildResult {
        let workspace = Workspace::new().map_err(cannot_write)?;
        let (mirror, binary) = (workspace.path().join("mirror"), workspace.path().join("kernel.cubin"));
        let changes = self.project.changes(replacements);
        for file in files {
            let real = file.canonicalize().map_err(cannot_write)?;
            let bytes = match changes.iter().find(|change| self.project.real_root.join(&change.file.path) == real) {
                Some(change) => change.patched.clone(),
                None => fs::read(file).map_err(cannot_write)?,
            };
            workspace.write(&below(&mirror, file), &bytes).map_err(cannot_write)?;
        }
        self.run(&workspace, Some(&mirror), "-cubin", &binary)?;
        // A file without kernels gives a cubin that cannot be read as an input.
        Ok(kernels_in(&binary, profiled.arch).unwrap_or_default())
    }
}

/// The user's own arguments, but for the macros and folders, which are among a recipe's flags.
fn other_arguments(arguments: &[String]) -> impl Iterator<Item = &String> {
    arguments.iter().filter(|word| !(word.len() > 2 && ["-D", "-U", "-I"].iter().any(|start| word.starts_with(start))))
}

/// Where an absolute path lies in a mirror. No `..` in it leads out of the mirror.
fn below(mirror: &Path, path: &Path) -> PathBuf {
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
