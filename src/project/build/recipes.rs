//! Lists the ways in which the file that holds a kernel may have been compiled.
//!
//! A recipe is a main file, its flags and a target architecture. The flags come from the user's build if a database has
//! them, and are guessed otherwise. `nvcc` tries the recipes in order until one gives the profiled code. The source
//! analysis takes its main file and macros from the first.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::databases::Databases;
use super::flags::{Flag, defines, device_code_flags, is_inert};
use super::strings::flags_of_string;
use crate::analysis::patch::MacroChange;
use crate::cuda::TranslationUnit;
use crate::profile::Launch;
use crate::project::{MainFile, Project};
use crate::python::KernelString;

/// The greatest number of recipes that are tried for one kernel.
const MAX_RECIPES: usize = 4;
/// Options that only let more code compile, so it is safe to add them to guessed flags.
const LENIENT_OPTIONS: [&str; 2] = ["--expt-relaxed-constexpr", "--extended-lambda"];
/// The C++ standards that are tried, in this order, when no database has a file's flags.
const GUESSED_STANDARDS: [&str; 2] = ["--std=c++17", "--std=c++20"];

/// One way to compile the file that holds a kernel.
#[derive(Clone, PartialEq, Eq)]
pub struct Recipe {
    /// The path by which the sources of a launch know the main file.
    name: Arc<str>,
    /// The absolute path of the main file, which the compiler is given.
    pub file: PathBuf,
    pub flags: Vec<Flag>,
    /// The architecture as `-arch` takes it, such as `sm_90a`.
    pub target: String,
}

/// The sources of compiler flags, from which the recipes for any kernel are made.
pub struct Recipes {
    pub databases: Databases,
    /// The arguments for nvcc that the user gave on the command line.
    pub arguments: Vec<String>,
}

impl Recipes {
    /// The recipes for a launch's kernel, the most likely first. There are none if its architecture is not known or its
    /// file is not in the project.
    pub fn of(&self, project: &Project, launch: &Launch) -> Vec<Recipe> {
        let Some(arch) = launch.arch else { return Vec::new() };
        let is_specific = launch.executions.first().is_some_and(|kernel| kernel.function.is_arch_specific);
        let target = format!("sm_{}{}", arch.0, if is_specific { "a" } else { "" });
        let user_flags = device_code_flags(&self.arguments, &std::env::current_dir().unwrap_or_default());
        let string = launch.kernel_line().and_then(|line| KernelString::around(&launch.sources, line));
        let string_flags = string.as_ref().map_or(Vec::new(), |string| flags_of_string(string, launch));
        let recipe = |main: &MainFile, flags: Vec<Flag>| Recipe {
            name: main.name.clone(),
            file: main.path.clone(),
            flags: with_user_flags(&user_flags, [flags, string_flags.clone()].concat()),
            target: target.clone(),
        };
        let mains = project.main_files_of(launch);
        let generated = string.as_ref().and_then(|string| Some(Path::new(&*string.generated.as_ref()?.0)));
        let mut recipes = Vec::new();
        for main in &mains {
            let compiled = generated.unwrap_or(&main.path);
            recipes.extend(self.databases.flags_of(compiled).into_iter().map(|flags| recipe(main, flags)));
        }
        if recipes.is_empty() {
            for standard in GUESSED_STANDARDS {
                for main in mains.iter().take(MAX_RECIPES - 1) {
                    recipes.push(recipe(main, guessed_flags(project, main, standard)));
                }
            }
        }
        recipes.truncate(MAX_RECIPES);
        recipes
    }

    /// The main file and macros of the most likely recipe, with which a launch's source is read as its compiler read
    /// it.
    pub fn translation_unit(&self, project: &Project, launch: &Launch) -> Option<TranslationUnit> {
        let recipe = self.of(project, launch).into_iter().next()?;
        Some(TranslationUnit { defines: defines(&recipe.flags), main: recipe.name })
    }
}

impl Recipe {
    /// Returns this recipe with one macro set to another value, or left undefined.
    pub fn with_macro(&self, MacroChange { name, value }: &MacroChange) -> Self {
        let mut recipe = self.clone();
        recipe.flags.retain(|flag| !defines_macro(flag, name) && *flag != Flag::Undefine(name.clone()));
        if let Some(value) = value {
            recipe.flags.push(Flag::Define(format!("{name}={value}")));
        }
        recipe
    }

    /// Whether two recipes have the same file and flags, apart from the C++ standard.
    pub fn differs_only_in_standard(&self, other: &Self) -> bool {
        let is_kept = |flag: &&Flag| !matches!(flag, Flag::Option(option) if option.starts_with("--std="));
        self.file == other.file && self.flags.iter().filter(is_kept).eq(other.flags.iter().filter(is_kept))
    }
}

/// Puts the user's macros and paths before a build's flags, so that the user's folders are searched first. The user's
/// macros replace the build's of the same names. The user's other options are left out, since `nvcc` passes them on.
fn with_user_flags(user_flags: &[Flag], build_flags: Vec<Flag>) -> Vec<Flag> {
    let user_macros = defines(user_flags);
    let is_replaced = |flag: &Flag| user_macros.iter().any(|define| defines_macro(flag, &define.name));
    let paths_and_macros = user_flags.iter().filter(|flag| !matches!(flag, Flag::Option(_))).cloned();
    paths_and_macros.chain(build_flags.into_iter().filter(|flag| !is_replaced(flag))).collect()
}

/// The flags for a file that no database knows: the folders of its headers, the lenient options and a C++ standard.
fn guessed_flags(project: &Project, main: &MainFile, standard: &str) -> Vec<Flag> {
    let folders = project.include_folders(main).into_iter().filter(|folder| is_inert(&folder.to_string_lossy()));
    let options = LENIENT_OPTIONS.into_iter().chain([standard]).map(|option| Flag::Option(option.into()));
    folders.map(Flag::IncludeFolder).chain(options).collect()
}

/// Whether `flag` is a `-D` for the macro `name`.
fn defines_macro(flag: &Flag, name: &str) -> bool {
    defines(std::slice::from_ref(flag)).iter().any(|define| define.name == name)
}
