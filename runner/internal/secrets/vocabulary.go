package secrets

import (
	"regexp"
	"slices"
	"strings"
)

// A text is accounted for if it is made of known words, of the shapes in which clouds name things, and of short bits between those.

// mostLoose is the number of characters that may stand between two known words, as in eu-west-1a or 10-2.
const mostLoose = 5

// longestLine is the length above which a line of a value is not looked into. Nobody reads it either.
const longestLine = 16 << 10

var (
	token = regexp.MustCompile(`[\pL\pN]+`)
	piece = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|\pN+|\pL+`)
	// publicShape matches an id, a path's UUID, an account, a time, an address, a version, a host's number,
	// an image's digest, what the AWS provider adds to a name_prefix, or an instance type.
	publicShape = regexp.MustCompile(`\b(?:[a-z]{1,12}-[0-9a-f]{17}|(?:ami|i|vpc|subnet|sg|vol|snap|igw|rtb|acl|eni)-[0-9a-f]{8})\b|/` + uuid +
		`|:\d{12}:|\b\d{12}\.dkr\b|\b20\d\d-?[01]\d-?[0-3]\d(?:[T ][\d:.]{5,18}(?:Z|[+-][\d:]{4,5})?|\b)|\bv?\d{1,4}(?:\.\d{1,4}){1,3}(?:/\d\d?)?\b` +
		`|\b(?:ip|ec2)(?:-\d{1,3}){4}\b|@sha256:[0-9a-f]{64}|20\d{16}0000[0-9a-f]{4}\b` +
		`|\b[a-z]{1,3}\d[a-z-]{0,7}\.(?:nano|micro|small|medium|large|metal|\d{0,3}xlarge)\b`)
	imageCommit = regexp.MustCompile(`^([\w.-]+(?:/[\w.-]+)+:(?:[\w.]+-)?)[0-9a-f]{7,40}$`)
	literal     = regexp.MustCompile(`"([^"\\\n]{4,80})"`)
	// assignment finds the names of arguments and blocks, and declaration the addresses of resources.
	assignment  = regexp.MustCompile(`([\w-]+)"?[ \t]*[=:{]`)
	declaration = regexp.MustCompile(`\bresource[ \t]+"?([\w-]+)"?[ \t]+"?([\w-]+)`)
)

var escapes = strings.NewReplacer(`\n`, " ", `\t`, " ", `\r`, " ")

const uuid = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`

// A vocabulary has words and short literals, in lower case.
type vocabulary map[string]bool

func (v vocabulary) learn(text string) {
	for _, match := range literal.FindAllStringSubmatch(text, -1) {
		v[strings.ToLower(match[1])] = true
	}
	for _, word := range token.FindAllString(escapes.Replace(text), -1) {
		if lower := strings.ToLower(word); len(word) > 2 && !v[lower] {
			v[lower] = true
			for _, part := range piece.FindAllString(word, 4) { // more are of no word
				v[strings.ToLower(part)] = true
			}
		}
	}
}

// learnNames notes what the text of some code sets or declares.
func (v vocabulary) learnNames(code string) {
	for _, match := range assignment.FindAllStringSubmatch(code, -1) {
		v[match[1]] = true
	}
	for _, match := range declaration.FindAllStringSubmatch(code, -1) {
		v[match[1]+"."+match[2]] = true
	}
}

// learnValue is learn for a value of a plan, which may be very large.
func (v vocabulary) learnValue(text string) {
	if len(text) <= longestLine {
		v.learn(text)
	}
}

// accounted says whether a text is, by the usual words and those of the vocabularies.
func accounted(text string, vocabularies ...vocabulary) bool {
	isKnown := func(word string) bool {
		word = strings.ToLower(word)
		return len(word) > 2 && (slices.ContainsFunc(vocabularies, func(v vocabulary) bool { return v[word] }) || isErrorWord(word) || cloudWords[word])
	}
	if len(text) > longestLine {
		return false
	}
	if len(text) < shortest || isKnown(text) {
		return true
	}
	for _, stretch := range publicShape.Split(imageCommit.ReplaceAllString(text, "$1"), -1) {
		loose := 0
		for _, word := range token.FindAllString(stretch, -1) {
			parts := []string{word}
			if !isKnown(word) {
				parts = piece.FindAllString(word, -1)
			}
			for _, part := range parts {
				if isKnown(part) {
					loose = 0
				} else if loose += len(part); loose > mostLoose || len(part) > 2 && (part[0] < '0' || part[0] > '9') {
					return false
				}
			}
		}
	}
	return true
}

// cloudWords are usual in settings, and in what providers compute.
var cloudWords = func() vocabulary {
	v := vocabulary{}
	v.learn(`acm admin aes256 alb alias allow alpha always amazon amazonaws amd64 ami apigateway app application arm64 assigned attached
		aurora auto autoscaling available awsvpc basic beta blue burstable cache canary central cidr classic cloudfront cloudwatch com compute
		container cpu critical daily day debug dedicated demo dev development dkr docker dualstack dynamodb east ebs ec2 ecr ecs edge efs egress
		eks elasticache elasticloadbalancing elb engineering env environment eol events external extra fargate forward full gp2 gp3 global gov green
		grpc healthy high hourly html hvm icmp immutable inactive index info infra ingress io1 io2 ipv4 ipv6 kms lambda latest legacy linux listener
		loadbalancer logs low main managed manual mariadb medium metal micro minute monthly multi mutable mysql nano nat net never nginx nodejs
		north northeast northwest off org owner paused platform postgres postgresql premium preview primary prod production protocol proxy python
		queue rds redis regional release replica resources root route route53 running sandbox sda sdb secondary secretsmanager shared simple single
		sns south southeast southwest spot sqs ssd ssh ssl ssm stable stage staging standard statement static stopped sts subscriptions
		targetgroup team terraform test testing text tier tiny ubuntu udp unlimited utc warn web weekly west windows worker www x86 xlarge xvda zip
		bridge crash description disabled enabled encryption guard hibernate hop metadata optional self stop symmetric tenancy terminate
		effect principal sid jsonencode eot forces replacement unchanged hidden sensitive`)
	return v
}()
