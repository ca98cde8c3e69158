//! Declarations of the tools with which agents edit files.
//!
//! A tool is recognized by name in every format, whichever agent declares it: agents copy each
//! other's tools, and Entire's compact format keeps any agent's tool calls unchanged.

type NameList = &'static [&'static str];

/// The names of editing tools and the keys of their arguments. If a call has several keys of one
/// list, the first in the list takes precedence.
pub struct EditingTools {
    /// Tool names, compared case-insensitively.
    pub names: NameList,
    /// Keys of the edited file's path.
    pub path_keys: NameList,
    /// Keys of the text to replace.
    pub old_text_keys: NameList,
    /// Keys of the replacement text.
    pub new_text_keys: NameList,
    /// Keys of the new content of the whole file.
    pub content_keys: NameList,
    /// Keys of an array of replacements, each an object with an old and a new text.
    pub replacement_list_keys: NameList,
    /// Keys of a patch, for a call without a path.
    pub patch_keys: NameList,
    /// Keys whose value starts with `"` only if the call's string arguments are JSON-encoded twice.
    pub double_encoding_keys: NameList,
}

impl EditingTools {
    pub const NONE: Self = Self {
        names: &[],
        path_keys: &[],
        old_text_keys: &[],
        new_text_keys: &[],
        content_keys: &[],
        replacement_list_keys: &[],
        patch_keys: &[],
        double_encoding_keys: &[],
    };

    /// The names and keys that are not specific to one agent.
    pub const COMMON: Self = Self {
        names: &["applypatch", "apply_patch", "create", "edit", "multiedit", "write"],
        path_keys: &["file_path", "notebook_path", "filePath", "path"],
        old_text_keys: &["old_string", "oldString", "old_str", "oldText"],
        new_text_keys: &["new_string", "newString", "new_str", "newText"],
        content_keys: &["content", "contents", "file_text"],
        replacement_list_keys: &["edits"],
        patch_keys: &["input", "patchText", "patch"],
        double_encoding_keys: &[],
    };

    /// Concatenates the lists of `declarations` in order. The lists are leaked, so the result
    /// belongs in a static.
    pub fn from_declarations<'a>(declarations: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let concat_lists = |select_list: fn(&Self) -> NameList| -> NameList {
            declarations.clone().flat_map(select_list).copied().collect::<Vec<_>>().leak()
        };
        Self {
            names: concat_lists(|tools| tools.names),
            path_keys: concat_lists(|tools| tools.path_keys),
            old_text_keys: concat_lists(|tools| tools.old_text_keys),
            new_text_keys: concat_lists(|tools| tools.new_text_keys),
            content_keys: concat_lists(|tools| tools.content_keys),
            replacement_list_keys: concat_lists(|tools| tools.replacement_list_keys),
            patch_keys: concat_lists(|tools| tools.patch_keys),
            double_encoding_keys: concat_lists(|tools| tools.double_encoding_keys),
        }
    }

    /// Whether `tool_name`, without the prefix that the Agent Client Protocol adds, is declared.
    pub fn has_tool(&self, tool_name: &str) -> bool {
        let tool_name = tool_name.strip_prefix("mcp__acp__").unwrap_or(tool_name);
        self.names.iter().any(|name| name.eq_ignore_ascii_case(tool_name))
    }
}

/// Whether `tool_name` is a known read-only tool. An unknown tool may modify files.
pub fn is_read_only_tool(tool_name: &str) -> bool {
    const NAMES: &str = "ask ask_user askuserquestion codebase_search enterplanmode exitplanmode \
        find fs_read glob google_web_search grep grep_search list list_dir list_directory ls question \
        read read_file read_many_files report_intent request_user_input rg search_file_content skill \
        task_complete taskcreate taskget tasklist taskupdate todo todo_list todoread todowrite \
        toolsearch update_plan view view_file view_image web_fetch web_search webfetch websearch \
        write_todos";
    NAMES.split(' ').any(|name| name.eq_ignore_ascii_case(tool_name))
}
