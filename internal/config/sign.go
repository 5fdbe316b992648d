package config

// SignArgs returns the arguments for cosign sign, with substitutions made. They
// may hold secrets.
func (i *Image) SignArgs() ([]Text, error) {
	x := i.substituter(i.Version.Value, "")
	args := each(i.File.Sign.Args, x.strict)
	return args, x.err
}
