package reader

import (
	"errors"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
)

var bakeFunctions = map[string]function.Function{
	"and": stdlib.AndFunc, "or": stdlib.OrFunc, "not": stdlib.NotFunc, "equal": stdlib.EqualFunc, "notequal": stdlib.NotEqualFunc,
	"coalesce": stdlib.CoalesceFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc,
	"distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "length": stdlib.LengthFunc,
	"lookup": stdlib.LookupFunc, "merge": stdlib.MergeFunc, "slice": stdlib.SliceFunc, "format": stdlib.FormatFunc,
	"formatlist": stdlib.FormatListFunc, "formatdate": stdlib.FormatDateFunc, "join": stdlib.JoinFunc, "split": stdlib.SplitFunc,
	"lower": stdlib.LowerFunc, "upper": stdlib.UpperFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc,
	"regex_replace": stdlib.RegexReplaceFunc, "replace": stdlib.ReplaceFunc, "substr": stdlib.SubstrFunc, "trim": stdlib.TrimFunc,
	"trimprefix": stdlib.TrimPrefixFunc, "trimsuffix": stdlib.TrimSuffixFunc, "trimspace": stdlib.TrimSpaceFunc,
	"timestamp": function.New(&function.Spec{
		Type: function.StaticReturnType(cty.String),
		Impl: func([]cty.Value, cty.Type) (cty.Value, error) { return cty.StringVal(date), nil },
	}),
}

// newBakeScope returns the variables and functions of Bake's files. The environment replaces a variable's default.
func newBakeScope(bodies []*hclsyntax.Body, env dryrun.Env) *hcl.EvalContext {
	scope := &hcl.EvalContext{Functions: maps.Clone(bakeFunctions), Variables: map[string]cty.Value{}}
	scope.Variables["BAKE_LOCAL_PLATFORM"] = cty.StringVal("linux/amd64")
	defaults := map[string]hcl.Expression{}
	var declared []string
	for _, body := range bodies {
		for name, attribute := range body.Attributes {
			defaults[name] = attribute.Expr
		}
		for _, block := range body.Blocks {
			switch {
			case len(block.Labels) != 1:
			case block.Type == "function":
				scope.Functions[block.Labels[0]] = ownFunction(block.Body.Attributes, scope)
			case block.Type == "variable":
				name := block.Labels[0]
				declared = append(declared, name)
				defaults[name] = hcl.StaticExpr(cty.StringVal(""), block.Range())
				if attribute := block.Body.Attributes["default"]; attribute != nil {
					defaults[name] = attribute.Expr
				}
			}
		}
	}
	for range maxNesting { // a variable may use any other
		for _, name := range slices.Sorted(maps.Keys(defaults)) {
			v, _ := defaults[name].Value(scope) // what fails is unknown
			if text, set := env[name]; set && slices.Contains(declared, name) {
				v = fromEnvironment(text, v)
			}
			scope.Variables[name] = v
		}
	}
	return scope
}

// addTargets lets expressions read the attributes that a target sets itself, as target.NAME.KEY.
func addTargets(scope *hcl.EvalContext, bodies []*hclsyntax.Body) {
	for range maxNesting { // an attribute may use any other
		attributes, targets := map[string]map[string]cty.Value{}, map[string]cty.Value{}
		for _, body := range bodies {
			for _, block := range body.Blocks {
				if block.Type != "target" || len(block.Labels) != 1 {
					continue
				}
				name := block.Labels[0]
				if attributes[name] == nil {
					attributes[name] = map[string]cty.Value{}
				}
				for key, attribute := range block.Body.Attributes {
					attributes[name][key], _ = attribute.Expr.Value(scope) // what fails is unknown
				}
				targets[name] = cty.ObjectVal(attributes[name])
			}
		}
		scope.Variables["target"] = cty.ObjectVal(targets)
	}
}

// fromEnvironment gives a text the type of the default that it replaces.
func fromEnvironment(text string, replaced cty.Value) cty.Value {
	if !replaced.IsKnown() || replaced.IsNull() {
		return cty.StringVal(text)
	}
	v, err := convert.Convert(cty.StringVal(text), replaced.Type())
	if err != nil {
		return cty.DynamicVal
	}
	return v
}

func ownFunction(attributes hclsyntax.Attributes, outer *hcl.EvalContext) function.Function {
	spec := &function.Spec{Type: function.StaticReturnType(cty.DynamicPseudoType)}
	if params := attributes["params"]; params != nil {
		names, _ := hcl.ExprList(params.Expr)
		for _, name := range names {
			spec.Params = append(spec.Params, function.Parameter{Name: hcl.ExprAsKeyword(name), Type: cty.DynamicPseudoType})
		}
	}
	running := false
	spec.Impl = func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if running || attributes["result"] == nil {
			return cty.DynamicVal, errors.New("the function calls itself, or has no result")
		}
		running = true
		defer func() { running = false }()
		scope := outer.NewChild()
		scope.Variables = map[string]cty.Value{}
		for i, param := range spec.Params {
			scope.Variables[param.Name] = args[i]
		}
		result, _ := attributes["result"].Expr.Value(scope) // what fails is unknown
		return result, nil
	}
	return function.New(spec)
}

// matrixScopes returns a scope for each combination of a target's matrix.
func matrixScopes(matrix *hclsyntax.Attribute, outer *hcl.EvalContext) []*hcl.EvalContext {
	scopes := []*hcl.EvalContext{outer}
	if matrix == nil {
		return scopes
	}
	axes, _ := matrix.Expr.Value(outer)
	if !axes.IsWhollyKnown() || axes.IsNull() || !isMapping(axes) {
		return scopes // what uses it is unknown
	}
	for name, choices := range axes.Elements() {
		if choices.IsNull() || !choices.CanIterateElements() {
			continue
		}
		var product []*hcl.EvalContext
		for _, parent := range scopes {
			for _, choice := range choices.Elements() {
				scope := parent.NewChild()
				scope.Variables = map[string]cty.Value{name.AsString(): choice}
				product = append(product, scope)
			}
		}
		scopes = product[:min(len(product), maxMatrix)]
	}
	return scopes
}

func isMapping(v cty.Value) bool { return v.Type().IsObjectType() || v.Type().IsMapType() }

// asText spells a string, a number or a boolean.
func asText(v cty.Value) string {
	text, _ := convert.Convert(v, cty.String)
	return text.AsString()
}
