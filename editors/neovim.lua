-- Starts lane-guard's language server for .lg files. Copy this into init.lua, or to plugin/lane-guard.lua.
vim.filetype.add({ extension = { lg = "lane-guard" } })

vim.api.nvim_create_autocmd("FileType", {
  pattern = "lane-guard",
  callback = function()
    vim.bo.commentstring = "# %s"
    vim.lsp.start({ name = "lane-guard", cmd = { "lane-guard", "lsp" } })
  end,
})
