//! The ways in which the file that holds a kernel may have been compiled.

use std::path::PathBuf;
use std::sync::Arc;

use super::databases::Databases;
use super::flags::{Flag, defines, is_inert, shaping_flags};
use crate::analysis::patch::MacroChange;
use crate::cuda::TranslationUnit;
use crate::profile::Launch;
use crate::project::{MainFile, Project};

/// So many ways to compile a kernel are tried, until one gives the profiled code.
const MAX_RECIPES: usize = 4;
/// They only let more code compile.
const LENIENT: [&str; 2] = ["--expt-relaxed-constexpr", "--extended-lambda"];

/// One way to compile the file that holds a kernel.
#[derive(Clone, PartialEq, Eq)]
pub struct Recipe {
    /// What the sources of a launch call the file that the compiler is given.
    name: Arc<str>,
    pub file: PathBuf,
    pub flags: Vec<Flag>,
    /// Such as `sm_90a`.
    pub target: String,
}

/// Where the flags of each file come from.
pub struct Recipes {
    pub databases: Databases,
    /// What the user adds to them.
    pub arguments: Vec<String>,
}

impl Recipes {
    /// The most likely first.
    pub fn of(&self, project: &Project, launch: &Launch) -> Vec<Recipe> {
        let Some(arch) = launch.arch else { return Vec::new() };
        let is_specific = launch.executions.first().is_some_and(|kernel| kernel.function.is_arch_specific);
        let target = format!("sm_{}{}", arch.0, if is_specific { "a" } else { "" });
        let given = shaping_flags(&self.arguments, &std::env::current_dir().unwrap_or_default());
        let recipe = |main: &MainFile, flags: Vec<Flag>| {
            // The user's own macros replace those of the same names, and their folders are searched first.
            let own = defines(&given);
            let is_replaced = |flag: &Flag| {
                defines(std::slice::from_ref(flag)).iter().any(|each| own.iter().any(|own| own.name == each.name))
            };
            let paths_and_macros = given.iter().filter(|flag| !matches!(flag, Flag::Option(_))).cloned();
            let flags = paths_and_macros.chain(flags.into_iter().filter(|flag| !is_replaced(flag))).collect();
            Recipe { name: main.name.clone(), file: main.path.clone(), flags, target: target.clone() }
        };
        let mains = project.main_files_of(launch);
        let mut recipes = Vec::new();
        for main in &mains {
            recipes.extend(self.databases.flags_of(&main.path).into_iter().map(|flags| recipe(main, flags)));
        }
        for standard in ["--std=c++17", "--std=c++20"].into_iter().take(if recipes.is_empty() { 2 } else { 0 }) {
            for main in mains.iter().take(MAX_RECIPES - 1) {
                let folders =
                    project.include_folders(main).into_iter().filter(|folder| is_inert(&folder.to_string_lossy()));
                let options = LENIENT.into_iter().chain([standard]).map(|option| Flag::Option(option.into()));
                recipes.push(recipe(main, folders.map(Flag::IncludeFolder).chain(options).collect()));
            }
        }
        recipes.truncate(MAX_RECIPES);
        recipes
    }

    /// How to read the source of a launch as its compiler did.
    pub fn translation_unit(&self, project: &Project, launch: &Launch) -> Option<TranslationUnit> {
        let recipe = self.of(project, launch).into_iter().next()?;
        Some(TranslationUnit { defines: defines(&recipe.flags), main: recipe.name })
    }
}

impl Recipe {
    pub fn with(&self, MacroChange { name, value }: &MacroChange) -> Self {
        let is_other = |flag: &&Flag| defines(std::slice::from_ref(*flag)).iter().all(|define| define.name != *name);
        let own = value.map(|value| Flag::Define(format!("{name}={value}")));
        let is_kept = |flag: &&Flag| is_other(flag) && **flag != Flag::Undefine(name.clone());
        Self { flags: self.flags.iter().filter(is_kept).cloned().chain(own).collect(), ..self.clone() }
    }

    pub fn differs_only_in_standard(&self, other: &Self) -> bool {
        let is_kept = |flag: &&Flag| !matches!(flag, Flag::Option(option) if option.starts_with("--std="));
        self.file == other.file && self.flags.iter().filter(is_kept).eq(other.flags.iter().filter(is_kept))
    }
}
