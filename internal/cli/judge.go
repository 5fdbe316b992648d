package cli

var judgeCommands []Command
